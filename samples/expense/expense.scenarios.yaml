model: expense.bpmn
scenarios:
  - name: A small claim is paid at once
    variables: {amount: 40}
    stand-ins:
      Check policy: {returns: {withinPolicy: true}}
    expect:
      status: completed
      path: [Expense submitted, Check policy, "Within policy?", Reimburse, Expense reimbursed]

  - name: A manager approves a large claim
    variables: {amount: 1500}
    steps:
      - expect: {waiting: Approve expense}
      - complete: Approve expense
        with: {approved: true}
        as: alice
        groups: managers
    expect:
      passed: [Approve expense, Reimburse, Expense reimbursed]
      variables: {autoApprove: false, approved: true}

  - name: A manager declines
    variables: {amount: 1500}
    steps:
      - complete: Approve expense
        with: {approved: false}
    expect:
      passed: Expense declined
      not-passed: Reimburse

  - name: Only a manager may approve
    variables: {amount: 1500}
    steps:
      - complete: Approve expense
        with: {approved: true}
        as: bob
        refused: true
    expect:
      waiting: Approve expense

  - name: Nobody decides within three days
    variables: {amount: 1500}
    steps:
      - wait: 2 days 23 hours
        expect: {waiting: Approve expense}
      - wait: 1 hour
    expect:
      status: completed
      passed: Approval expired

  - name: A claim against the policy is rejected
    variables: {amount: 20000}
    stand-ins:
      Check policy: {error: POLICY_VIOLATION}
    expect:
      passed: Expense rejected
      variables: {errorCode: POLICY_VIOLATION}
