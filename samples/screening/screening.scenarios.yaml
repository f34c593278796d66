model: screening.bpmn
scenarios:
  - name: The provider clears the party
    variables: &party {party: Acme Ltd}
    business-key: C-1
    steps:
      - message: ScreeningResult
        with: {verdict: clear}
    expect:
      passed: [Prepare request, Send request, Party cleared]

  - name: A hit blocks the party
    variables: *party
    steps:
      - message: ScreeningResult
        with: {verdict: hit}
    expect:
      passed: Party blocked
      not-passed: Recover by hand

  - name: An unclear verdict is cleared by hand
    variables: *party
    steps:
      - message: ScreeningResult
        with: {verdict: unknown}
      - complete: Recover by hand
        with: {decision: clear}
    expect:
      passed: [Recover by hand, Party cleared]

  - name: With no answer it is sent again, and then blocked by hand
    variables: *party
    steps:
      - wait: 4 hours
      - message: ScreeningResult
        with: {verdict: clear}
        refused: nothing waits for the message
      - complete: Recover by hand
        with: {decision: resend}
        expect: {waiting: Await result}
      - wait: 4 hours
      - complete: Recover by hand
        with: {decision: block}
    expect:
      passed: [Send request, Recover by hand, Send request, Recover by hand, Party blocked]
