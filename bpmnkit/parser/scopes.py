"""Builds a process's graph, scope by scope: the flow nodes, then what connects them."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from bpmnkit.model import Element, Kind
from bpmnkit.parser.connections import attach_boundary_events, connect_flows, open_choices, resolve_links
from bpmnkit.parser.elements import read_element
from bpmnkit.parser.kinds import SCOPES, kind_of
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader
from bpmnkit.parser.starts import supply_start


class GraphBuilder:
    def __init__(self, process: Node, reader: Reader) -> None:
        self._reader = reader
        self._lines = {process.get("id"): process.line}
        self._associations = _associations(process.walk())
        self.elements: dict[str, Element] = {}
        self.root = self._fill(read_element(process, Kind.PROCESS, None, reader), process)

    def _fill(self, scope: Element, node: Node) -> Element:
        members = {element.id: element for child in node.children if (element := self._member(child, scope))}
        flows = [flow for flow in node.all("sequenceFlow") if flow.get("id") is None or self._claim_id(flow)]
        connect_flows(members, flows, self._reader)
        attach_boundary_events(members, self._associations, self._reader)
        resolve_links(members, self._reader)
        if self._reader.draft:
            open_choices(members, self._reader)
        supply_start(scope, members, self._reader)
        self.elements.update(members)
        return replace(
            scope,
            children=tuple(members),
            start_events=_ids(members, Kind.START_EVENT),
            event_subprocesses=_ids(members, Kind.EVENT_SUBPROCESS),
        )

    def _member(self, node: Node, scope: Element) -> Element | None:
        kind = kind_of(node, self._reader)
        if kind is Kind.EVENT_SUBPROCESS and node.get("id") is None:  # nothing refers to one, so BPMN needs no id
            node.attributes["id"] = f"{scope.id}#{len(self.elements)}"
        if kind is None or not self._claim_id(node):
            return None
        element = self.elements[node.get("id") or ""] = read_element(node, kind, scope, self._reader)
        return self._fill(element, node) if kind in SCOPES else element

    def _claim_id(self, node: Node) -> bool:
        identifier = node.get("id")
        if identifier is None:
            self._reader.error(node, f"this {node.tag} has no id", "give it one")
        elif identifier in self._lines:
            self._reader.error(node, f"the id is already used on line {self._lines[identifier]}", "rename one of them")
        else:
            self._lines[identifier] = node.line
            return True
        return False


def _ids(members: dict[str, Element], kind: Kind) -> tuple[str, ...]:
    return tuple(element.id for element in members.values() if element.kind is kind)


def _associations(nodes: Iterable[Node]) -> dict[str, list[str]]:
    targets = defaultdict(list)
    for node in nodes:
        if node.tag == "association":
            targets[node.reference("sourceRef") or ""].append(node.reference("targetRef") or "")
    return targets
