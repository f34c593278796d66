"""Warns of names in the Camunda and bpmnkit namespaces that mean nothing, since a typo there would go unnoticed."""

from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_CAMUNDA_ATTRIBUTES = """
    assignee async asyncAfter asyncBefore calledElementBinding calledElementTenantId calledElementVersion
    calledElementVersionTag candidateGroups candidateStarterGroups candidateStarterUsers candidateUsers caseBinding
    caseRef caseTenantId caseVersion class collection decisionRef decisionRefBinding decisionRefTenantId
    decisionRefVersion decisionRefVersionTag delegateExpression dueDate elementVariable errorCodeVariable errorMessage
    errorMessageVariable escalationCodeVariable exclusive expression followUpDate formHandlerClass formKey formRef
    formRefBinding formRefVersion historyTimeToLive initiator isStartableInTasklist jobPriority mapDecisionResult
    modelerTemplate modelerTemplateVersion priority resource resultVariable resultVariableName taskPriority topic type
    variableEvents variableMappingClass variableMappingDelegateExpression variableName versionTag
"""
_CAMUNDA_ELEMENTS = """
    connector connectorId constraint entry errorEventDefinition executionListener expression failedJobRetryTimeCycle
    field formData formField formProperty in input inputOutput inputParameter ioMapping list map null out output
    outputParameter potentialStarter properties property script string taskListener validation value
"""
_ATTRIBUTES = {f"camunda:{name}" for name in _CAMUNDA_ATTRIBUTES.split()} | {
    f"bpmnkit:{name}" for name in ("outputCollection", "outputElement", "maxActive")
}
_ELEMENTS = {f"camunda:{name}" for name in _CAMUNDA_ELEMENTS.split()} | {
    f"bpmnkit:{name}" for name in ("formSchema", "ioMapping", "input", "output")
}


def check_spelling(process: Node, reader: Reader) -> None:
    for node in process.walk():
        _check(node, node.tag, _ELEMENTS, reader)
        for name in node.attributes:
            _check(node, name, _ATTRIBUTES, reader)


def _check(node: Node, name: str, known: set[str], reader: Reader) -> None:
    if name.startswith(("camunda:", "bpmnkit:")) and name not in known:
        # Camunda deploys a file with a name that it does not know. In our own namespace, it can only be a mistake.
        report = reader.warn if name.startswith("camunda:") else reader.error
        report(node, f"{name} is not known", reader.suggest(name, known))
