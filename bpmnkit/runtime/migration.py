"""Moving a running instance to another version of its process."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from bpmnkit.model import MISSING, Element, External, Message, MultiInstance, Signal
from bpmnkit.runtime.activities.user_task import UserTaskNode
from bpmnkit.runtime.events import conditions
from bpmnkit.runtime.events.catching import StartEvent
from bpmnkit.runtime.gateways.parallel import ParallelGateway
from bpmnkit.runtime.lifecycle import Node, scope_of
from bpmnkit.runtime.pile import Pile, drain, pile_of
from bpmnkit.runtime.run import ACTIVE, AFTER, BEFORE, ENDING, Run
from bpmnkit.runtime.state import Definition, Execution, Instance, Wait

_CAUSE = "the instance was migrated"


class Migration:
    """Elements and flows keep their ids, but for those that the mapping renames."""

    def __init__(self, run: Run, instance: Instance, definition: Definition, mapping: Mapping[str, str]) -> None:
        self.run, self.instance, self.definition, self.mapping = run, instance, definition, mapping
        self.old, self.new = run.graph(instance.definition), run.graph(definition)
        run.step.load_all(instance)
        self.executions = list(instance.root.walk())

    def _id(self, id: str) -> str:
        return self.definition.process.id if id == self.old.process.id else self.mapping.get(id, id)

    # What stands in the way

    def problems(self) -> list[str]:
        elements = self.new.process.elements
        known = {*elements, *(flow.id for element in elements.values() for flow in element.outgoing)}
        found = [f"{old}: the new version has no {new}" for old, new in self.mapping.items() if new not in known]
        for execution in self.executions:
            if execution.parent and (problem := self._problem(execution)):
                found.append(f"{execution.element.id}: {problem}")
            if execution.data and "done" in execution.data:
                found += self._note_problems(execution.data["done"])
        return list(dict.fromkeys(found))

    def _problem(self, execution: Execution) -> str | None:
        old, new = execution.element, self.new.process.elements.get(self._id(execution.element.id))
        if new is None:
            return f"the new version has no {self._id(old.id)}"
        if new.parent != self._id(old.parent or ""):
            return f"it is inside {old.parent}, but {new.id} is inside {new.parent}"
        if execution.phase == AFTER:
            return None if self._flow(execution, new) else f"{new.id} has no flow {execution.data['flow']}"
        if execution.phase == BEFORE and scope_of(execution).element is not old:
            return None
        if _nature(old) != _nature(new):
            return f"it is a {_nature(old)}, but {new.id} is a {_nature(new)}"
        if execution.phase == ENDING and new.outgoing and not old.outgoing:
            return f"it has ended its path, but {new.id} has outgoing flows"
        return None

    def _flow(self, token: Execution, source: Element) -> str | None:
        ids = [flow.id for flow in source.outgoing]
        if (id := self._id(token.data["flow"])) in ids:
            return id
        return ids[0] if len(ids) == len(token.element.outgoing) == 1 else None

    def _notes(self, pile: Pile) -> list[Any]:
        return drain(self.run.step, self.instance, list(pile))[::-1]

    def _note_problems(self, pile: Pile) -> Iterator[str]:
        for id, _, inside in self._notes(pile):
            new = self.new.process.elements.get(self._id(id))
            if new is None or (inside is None and not new.compensation_handler):
                yield f"{id}: it may still be compensated, but the new version has no handler for it"
            elif inside is not None:
                yield from self._note_problems(inside)

    # Moving

    def apply(self, run: Run, root: Execution) -> None:
        instance = self.instance
        before = [self.old.node(execution) for execution in self.executions]
        instance.definition, instance.watched = self.definition, bool(self.definition.watching_scopes)
        root.element = self.new.process.root
        for execution in self.executions:
            self._rename(execution)
        for execution, old in zip(self.executions, before, strict=True):
            self._rearm(execution, old, run.node(execution))

    def _rename(self, execution: Execution) -> None:
        if execution.parent:
            element = self.new.process.elements[self._id(execution.element.id)]
            if execution.phase == AFTER:
                execution.data["flow"] = self._flow(execution, element)
            execution.element = element
        if execution.data and "done" in execution.data:
            execution.data["done"] = self._renamed(execution.data["done"])

    def _renamed(self, pile: Pile) -> Pile:
        notes = self._notes(pile)
        return pile_of(
            self.instance, ([self._id(id), own, inside and self._renamed(inside)] for id, own, inside in notes)
        )

    def _rearm(self, execution: Execution, old: Node, new: Node) -> None:
        """An event that both versions have keeps its wait, or stays spent."""
        run = self.run
        events = {event.id: event for event in new.events}
        kept = {event.id: events[id] for event in old.events if _alike(event, events.get(id := self._id(event.id)))}
        for wait in execution.waits[:]:
            node = new if wait.element == old.id else kept.get(wait.element)
            if node is None or _is_lost_timeout(wait, node):
                run.step.close(execution, wait, _CAUSE)
            else:
                _point_at(wait, node.element)
        if execution.phase == ACTIVE or execution.parent is None:
            taken_over = bool(execution.data and execution.data.get("taken_over"))
            for event in new.events:
                if event not in kept.values() and not (taken_over and isinstance(event, StartEvent)):
                    event.arm(run, execution)
                    run.agenda.append((partial(conditions.look, only=event.id), execution))
        if execution.phase == ACTIVE and isinstance(new, ParallelGateway):
            run.agenda.append((new.execute, execution))  # it may have fewer flows to wait for


def _alike(old: Node, new: Node | None) -> bool:
    return new is not None and type(old.element.event) is type(new.element.event)


def _is_lost_timeout(wait: Wait, node: Node) -> bool:
    return isinstance(node, UserTaskNode) and wait.kind == "timer" and wait.name not in node.timeouts


def _point_at(wait: Wait, element: Element) -> None:
    wait.element = element.id
    name = element.event.name if isinstance(element.event, Message | Signal) else None
    if wait.kind in ("message", "signal") and name and name.constant is not MISSING:
        wait.name = name.constant


def _nature(element: Element) -> str:
    """All that an active element's state depends on, in words."""
    loop, words = element.loop, []
    if isinstance(loop, MultiInstance):
        words.append("sequential multi-instance" if loop.sequential else "parallel multi-instance")
    elif loop:
        words.append("looping")
    if isinstance(element.implementation, External):
        words.append("worker's")
    if element.event:
        words.append(type(element.event).__name__.lower())
    return " ".join([*words, element.kind.value])
