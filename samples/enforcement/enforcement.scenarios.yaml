# These play the diagram alone. Under app.py's contracts, the review and the approval end by `command` instead.
model: enforcement.bpmn
scenarios:
  - name: A sanction is reworked, approved and issued
    variables: &report {subject: Acme Ltd, allegation: Unlicensed disposal, jurisdiction: north, confidential: true}
    steps:
      - complete: Take in the report
        with: {severity: serious}
      - complete: Review the case
        with: {findings: Twelve drums in the quarry, fine: 5000, reviewer: sena}
      - complete: Approve the sanction
        with: {decision: returned, reworkNote: It is a second offence}
        expect: {waiting: Review the case}
      - complete: Review the case
        with: {fine: 9000}
      - complete: Approve the sanction
        with: {decision: approved}
    expect:
      passed: [Issue the notice, Notice issued]
      variables: {fine: 9000}

  - name: A case is dismissed
    variables: *report
    steps:
      - complete: Take in the report
        refused: severity
      - complete: Take in the report
        with: {severity: minor}
      - complete: Review the case
        with: {findings: The permit is valid, fine: 0, reviewer: sena}
      - complete: Approve the sanction
        with: {decision: dismissed}
    expect:
      passed: Case dismissed
      not-passed: Issue the notice
