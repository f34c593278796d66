model: payment.bpmn
scenarios:
  - name: The card is charged
    variables: {amount: 49.90}
    stand-ins:
      Charge card: {returns: {chargeId: ch-1}}
    expect:
      path: [Payment requested, Charge card, Send receipt, Payment received]
      variables: {chargeId: ch-1}

  - name: A short outage is ridden out
    variables: {amount: 49.90}
    stand-ins:
      Charge card: {fails: the provider does not answer, times: 2}
    steps:
      - expect: {retries: {Charge card: 2}}
      - wait: 2 seconds
    expect:
      status: completed

  - name: A long outage ends in an incident, which is retried
    variables: {amount: 49.90}
    stand-ins:
      Charge card: {fails: the provider does not answer, times: 3}
    steps:
      - wait: 1 minute
        expect: {incidents: Charge card, not-passed: Send receipt}
      - retry: Charge card
    expect:
      status: completed
      incidents: []
