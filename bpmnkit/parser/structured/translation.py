"""Turns a definition of a valid shape into the tree that the same process has in BPMN XML."""

from collections.abc import Iterator

from bpmnkit.parser.documents import Document
from bpmnkit.parser.node import Node
from bpmnkit.parser.report import Report
from bpmnkit.parser.structured import parts
from bpmnkit.parser.structured.entry import Entry
from bpmnkit.parser.structured.flows import sequence_flows

_PLAIN = ("id", "name", "default", "attachedToRef", "scriptFormat", "calledElement", "triggeredByEvent")
_JOBS = ("asyncBefore", "asyncAfter", "exclusive", "jobPriority")
_TASKS = ("assignee", "priority", "dueDate", "followUpDate", "formKey", "resultVariable", "expression", "topic")
_ATTRIBUTES = {
    **{key: key for key in _PLAIN},
    **{key: f"camunda:{key}" for key in (*_JOBS, *_TASKS, "versionTag", "historyTimeToLive", "initiator")},
    "handler": "camunda:class",
}
_DECLARED_AS = {"message": "name", "signal": "name", "error": "errorCode", "escalation": "escalationCode"}


class Translation:
    def __init__(self, document: Document, report: Report) -> None:
        self._report = report
        self._declarations: dict[tuple[str, str], Node] = {}
        root = Entry(document.data, 1, str(document.data["id"]).strip(), document)
        process = self._node(root, "process")
        process.attributes["isExecutable"] = "true"
        self.definitions = root.node("definitions", *self._declarations.values(), process)

    def _node(self, entry: Entry, tag: str) -> Node:
        node = entry.node(tag, entry.node("extensionElements", *parts.extensions(entry)), **self._attributes(entry))
        node.children += entry["documentation"].leaf("documentation")
        if script := entry["script"]:
            node.children.append(script.node("script", text=script.data))
        node.children += [*parts.multi_instance(entry), *parts.declared_data(entry)]
        if tag.endswith("Event"):
            node.children += self._event_definitions(entry)
        if entry["elements"]:
            node.children += [self._node(member, member["type"].text) for member in entry["elements"].items()]
            node.children += sequence_flows(entry, self._report)
        self._check_choices(entry, tag)
        return node

    def _attributes(self, entry: Entry) -> dict[str, str]:
        attributes = entry.attributes(_ATTRIBUTES | {"interrupting": "isInterrupting"})
        attributes |= entry.attributes({"interrupting": "cancelActivity"})
        for key in ("candidateUsers", "candidateGroups"):
            attributes[f"camunda:{key}"] = ",".join(item.text for item in entry[key].items())
        if entry["topic"]:
            attributes["camunda:type"] = "external"
        return attributes | self._reference(entry["message"], "message")

    def _check_choices(self, entry: Entry, tag: str) -> None:
        chosen = [key for key in ("handler", "topic", "expression") if entry[key]]
        if len(chosen) > 1:
            self._report.error(entry, f"'{chosen[0]}' and '{chosen[1]}' are both set", "keep one")
        throws_message = entry["message"] and tag in ("endEvent", "intermediateThrowEvent")
        if tag.endswith("Event") and entry["handler"] and not throws_message:
            self._report.error(entry["handler"], "only an event that throws a message has a handler", "use a listener")
        if entry["attachedToRef"] and tag != "boundaryEvent":
            self._report.error(entry["attachedToRef"], "only a boundary event is attached", "set type to boundaryEvent")

    def _event_definitions(self, entry: Entry) -> Iterator[Node]:
        if timer := entry["timer"]:
            times = [node for key in timer.data for node in timer[key].leaf(f"time{key.title()}")]
            yield timer.node("timerEventDefinition", *times)
        if when := entry["condition"]:
            yield when.node("conditionalEventDefinition", *when.leaf("condition"))
        if entry["terminate"].data:
            yield entry.node("terminateEventDefinition")
        for tag in _DECLARED_AS:
            if name := entry[tag]:
                attributes = self._reference(name, tag) | entry.attributes({"handler": "camunda:class"})
                yield name.node(f"{tag}EventDefinition", **attributes)

    def _reference(self, name: Entry, tag: str) -> dict[str, str]:
        """A definition names its messages, signals, errors and escalations in place, while BPMN declares them."""
        if not name or name.data is True:
            return {}
        attributes = {"id": f"{tag}{len(self._declarations)}", _DECLARED_AS[tag]: name.text}
        declaration = self._declarations.setdefault((tag, name.text), name.node(tag, **attributes))
        return {f"{tag}Ref": declaration.attributes["id"]}
