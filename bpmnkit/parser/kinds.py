"""BPMN's families of flow nodes, and what else may stand in a process."""

from bpmnkit.model import Kind
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.vocabulary import ACCESSORIES

EVENTS = frozenset({Kind.START_EVENT, Kind.END_EVENT, Kind.CATCH_EVENT, Kind.THROW_EVENT, Kind.BOUNDARY_EVENT})
GATEWAYS = frozenset({Kind.EXCLUSIVE_GATEWAY, Kind.PARALLEL_GATEWAY, Kind.INCLUSIVE_GATEWAY, Kind.EVENT_GATEWAY})
SCOPES = frozenset({Kind.PROCESS, Kind.SUBPROCESS, Kind.EVENT_SUBPROCESS, Kind.TRANSACTION})
ACTIVITIES = frozenset(Kind) - EVENTS - GATEWAYS - {Kind.PROCESS, Kind.EVENT_SUBPROCESS}

_KINDS = {kind.value: kind for kind in Kind if kind not in (Kind.PROCESS, Kind.EVENT_SUBPROCESS)}
_UNSUPPORTED = {
    "complexGateway": ("complex gateways are not supported", "use an inclusive gateway"),
    "adHocSubProcess": ("ad-hoc subprocesses are not supported", "use a subprocess with an inclusive gateway"),
}


def is_flow_node(node: Node) -> bool:
    return node.tag not in ACCESSORIES and ":" not in node.tag


def kind_of(node: Node, reader: Reader) -> Kind | None:
    """None for a child of a scope that is not a flow node."""
    if not is_flow_node(node):
        return None
    if node.tag == "subProcess" and reader.flag(node, "triggeredByEvent"):
        return Kind.EVENT_SUBPROCESS
    if node.tag in _UNSUPPORTED:
        reader.error(node, *_UNSUPPORTED[node.tag])
    elif node.tag not in _KINDS:
        reader.error(node, f"{node.tag} is not a flow node", reader.suggest(node.tag, [*_KINDS, *ACCESSORIES]))
    # What is refused still takes its place as a task, so that its flows are not reported too.
    return _KINDS.get(node.tag, Kind.TASK if node.get("id") else None)
