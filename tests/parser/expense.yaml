id: expense
name: Spesenprüfung
elements:
  - {id: start, type: startEvent, outgoing: review}
  - id: review
    type: userTask
    assignee: "{{variables.manager}}"
    candidateGroups: [managers, finance]
    dueDate: 2030-03-01
    dataInputs: [amount, {name: starter, source: "{{session.userId}}"}]
    dataOutputs: [{name: approved, required: true}, {name: note, target: reviewNote}]
    ioMapping:
      outputs:
        - {source: "{{result.approved}}", target: approved}
        - {source: [1, 2.5, null, {a: true}, ""], target: constants}
    formSchema: {type: object, required: [approved]}
    outgoing: [decide]
  - {id: late, type: boundaryEvent, attachedToRef: review, interrupting: false, timer: {duration: P2D}, outgoing: end}
  - {id: decide, type: exclusiveGateway, default: no, outgoing: [yes, no]}
  - {id: pay, type: serviceTask, handler: payOut, asyncBefore: true, retryCycle: R3/PT5M, outgoing: book}
  - {id: failed, type: boundaryEvent, attachedToRef: pay, error: true, outgoing: end}
  - id: book
    type: subProcess
    multiInstance: {collection: ledgers, elementVariable: ledger, maxActive: 2}
    elements:
      - {id: open, type: startEvent, outgoing: post}
      - {id: post, type: callActivity, calledElement: posting, in: [{source: 7, target: code}], out: all, outgoing: posted}
      - {id: posted, type: intermediateCatchEvent, message: Posted}
    outgoing: end
  - {id: end, type: endEvent}
flows:
  - {id: yes, sourceRef: decide, targetRef: pay, condition: "{{variables.approved == true}}"}
  - {id: no, sourceRef: decide, targetRef: end}
