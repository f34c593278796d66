"""A scope's `flows`, checked against and completed by what its elements list as `outgoing` and `incoming`."""

from itertools import chain

from bpmnkit.parser.node import Node
from bpmnkit.parser.report import Report
from bpmnkit.parser.structured.entry import Entry

_ATTRIBUTES = {key: key for key in ("id", "name", "sourceRef", "targetRef")}


def sequence_flows(scope: Entry, report: Report) -> list[Node]:
    flows = _Flows(scope, report)
    for element in scope["elements"].items():
        for name in element["outgoing"].items():
            flows.leave(element, name)
    for element in scope["elements"].items():
        for name in element["incoming"].items():
            flows.arrive(element, name)
    return flows.nodes


class _Flows:
    def __init__(self, scope: Entry, report: Report) -> None:
        self.nodes = [_flow(entry) for entry in scope["flows"].items()]
        self._report = report
        self._by_id = {node.attributes["id"]: node for node in self.nodes if "id" in node.attributes}
        self._joined = {(node.get("sourceRef"), node.get("targetRef")) for node in self.nodes}
        self._elements = {element["id"].text for element in scope["elements"].items()}

    def leave(self, element: Entry, name: Entry) -> None:
        source = element["id"].text
        if name.text not in self._elements:
            self._check_end(name, "sourceRef", source)
        elif (source, name.text) not in self._joined:
            self._joined.add((source, name.text))
            self.nodes.append(name.node("sequenceFlow", sourceRef=source, targetRef=name.text))

    def arrive(self, element: Entry, name: Entry) -> None:
        if (name.text, element["id"].text) not in self._joined:
            self._check_end(name, "targetRef", element["id"].text)

    def _check_end(self, name: Entry, end: str, element: str) -> None:
        flow = self._by_id.get(name.text)
        if flow is None:
            fix = self._report.suggest(name.text, chain(self._by_id, self._elements))
            self._report.error(name, f"there is no flow '{name.text}'", fix)
        elif flow.get(end) != element:
            self._report.error(name, f"the flow '{name.text}' is listed here, but its {end} is '{flow.get(end)}'")


def _flow(entry: Entry) -> Node:
    when = entry["condition"]
    condition = [when.node("conditionExpression", text=when.source)] if when else []
    return entry.node("sequenceFlow", *condition, **entry.attributes(_ATTRIBUTES))
