"""Reports names that mean nothing, and settings that have no effect. A typo in one would silently change a process."""

from bpmnkit.parser import vocabulary
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_SCOPES = ("process", "subProcess", "transaction", "adHocSubProcess")
_FREE_CONTENT = ("documentation", "text", "ioMapping", "auditing", "monitoring")
_ONLY_VALUES = {
    "startQuantity": "1",
    "completionQuantity": "1",
    "instantiate": "false",
    "eventGatewayType": "Exclusive",
    "behavior": "All",
    "camunda:calledElementTenantId": "",
    "camunda:formHandlerClass": "",
}


def check_spelling(node: Node, reader: Reader) -> None:
    """Other vendors' names, and all that they hold, are left alone."""
    is_bpmn = ":" not in node.tag
    for name, value in node.attributes.items():
        if name not in vocabulary.ATTRIBUTES and (is_bpmn or ":" in name):
            _unknown(node, "attribute", name, vocabulary.ATTRIBUTES, reader)
        elif is_bpmn and name in _ONLY_VALUES and value.strip() not in ("", _ONLY_VALUES[name]):
            reader.warn(node, f'{name}="{value}" has no effect')
    for child in node.children:
        if child.local_name not in _FREE_CONTENT and not child.tag.startswith(vocabulary.FOREIGN):
            _check_child(child, node, reader)


def _check_child(child: Node, parent: Node, reader: Reader) -> None:
    if child.tag not in vocabulary.ELEMENTS:
        if ":" in child.tag or parent.tag not in _SCOPES:  # a scope reports its own members
            _unknown(child, "element", child.tag, vocabulary.ELEMENTS, reader)
        return
    if ":" in child.tag and ":" not in parent.tag and parent.tag != "extensionElements":
        reader.unfinished(child, f"{child.tag} stands directly in {parent.tag}", "put it in extensionElements")
    check_spelling(child, reader)


def _unknown(node: Node, what: str, name: str, known: frozenset[str], reader: Reader) -> None:
    if name.startswith(vocabulary.FOREIGN):
        return
    # Camunda refuses a name that BPMN does not have, but deploys an unknown one in its own namespace.
    tell = reader.warn if name.startswith("camunda:") else reader.unfinished
    fix = f"did you mean 'camunda:{name}'?" if f"camunda:{name}" in known else reader.suggest(name, known)
    tell(node, f"the {what} {name} is not known", fix)
