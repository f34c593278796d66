"""Compensation: a scope notes the work that it has completed, and a throw event has that work undone, newest first.

A note is `[element, variables, notes]`. Only a completed scope has notes inside; an activity has its handler.
"""

from collections.abc import Container
from typing import Any

from bpmnkit.model import Compensate, Kind, MultiInstance
from bpmnkit.runtime.lifecycle import Graph, Node, remove, scope_of
from bpmnkit.runtime.pile import drain, freeze, pile_of, push, thaw
from bpmnkit.runtime.run import COMPENSATING, Run
from bpmnkit.runtime.state import MANY_CHILDREN, Execution

Note = list[Any]


def note_activity(run: Run, execution: Execution) -> None:
    """The handler of one round of a sequential loop sees that round's item, counter and result."""
    loop = execution.element.loop
    names: tuple[str | None, ...] = ("loopCounter",) if loop else ()
    if isinstance(loop, MultiInstance):
        names = ("loopCounter", loop.element_variable, *loop.results) if loop.sequential else ()
    _note(scope_of(execution), [execution.element.id, _frozen(execution, names), None])


def note_scope(run: Run, execution: Execution) -> None:
    """Keep the variables as they are now: they are what the handlers inside will see."""
    instance, notes = execution.instance, (execution.data or {}).get("done")
    if notes or _event_subprocess(run.node(execution)):
        loop = execution.element.loop
        unordered = isinstance(loop, MultiInstance) and not loop.sequential  # Camunda keeps no counter for these
        names = [name for name in execution.variables if not (unordered and name == "loopCounter")]
        _note(scope_of(execution), [execution.element.id, _frozen(execution, names), notes or pile_of(instance)])


def _frozen(execution: Execution, names: Container[str | None]) -> list[Any]:
    return [[name, freeze(execution.instance, value)] for name, value in execution.variables.items() if name in names]


def _note(scope: Execution, note: Note) -> None:
    scope.data = scope.data or {}
    push(scope.instance, scope.data.setdefault("done", pile_of(scope.instance)), note)


def _event_subprocess(scope: Node) -> Node | None:
    starts = (event.element for event in scope.events if event.element.kind is Kind.START_EVENT)
    return next((scope.graph.nodes[s.parent or ""] for s in starts if isinstance(s.event, Compensate)), None)


class CompensationThrow(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        event = self.element.event
        self.undo(run, execution, _claim(run, execution, event.activity if isinstance(event, Compensate) else None))

    def undo(self, run: Run, execution: Execution, notes: list[Note]) -> None:
        """Start a child for each note, and go on when all have ended."""
        apart = len(notes) > MANY_CHILDREN
        execution.data = {"open": len(notes), "apart": apart}
        with run.in_order():
            for note in notes:
                _start_undoing(run, self.graph, execution, note, apart)
        if not notes:
            self.compensated(run, execution)

    def child_ended(self, run: Run, execution: Execution, child: Execution) -> None:
        execution.data["open"] -= 1
        if not execution.data["open"]:
            self.compensated(run, execution)

    def recount(self, run: Run, execution: Execution) -> None:
        execution.data["open"] = len(execution.children)

    def compensated(self, run: Run, execution: Execution) -> None:
        self.complete(run, execution)


class CompensatingScope(CompensationThrow):
    """Stands in for a completed scope. It has no listeners, mappings or history of its own."""

    def execute(self, run: Run, execution: Execution) -> None:
        id, graph = execution.element.id, self.graph
        is_body = id in graph.inner and scope_of(execution).element is not execution.element
        if not is_body and (handler := _event_subprocess(graph.inner.get(id) or graph.nodes[id])):
            execution.data["open"] = 1
            handler.spawn(run, execution)
        else:
            self.undo(run, execution, drain(run.step, execution.instance, execution.data["done"]))

    def compensated(self, run: Run, execution: Execution) -> None:
        run.agenda.append((self.end, execution))

    def retire(self, run: Run, execution: Execution) -> Execution:
        return remove(execution)


def _claim(run: Run, execution: Execution, activity: str | None) -> list[Note]:
    """Take the notes that a throw event reaches. From an event subprocess, it reaches the enclosing scope's too."""
    instance, scope, claimed = execution.instance, scope_of(execution), []
    while True:
        if scope.data and "done" in scope.data:
            notes = drain(run.step, instance, scope.data.pop("done"))
            claimed += [note for note in notes if activity in (None, note[0])]
            for note in reversed(notes):
                if activity not in (None, note[0]):
                    _note(scope, note)
        if scope.element.kind is not Kind.EVENT_SUBPROCESS:
            return claimed
        scope = scope_of(scope)


def _start_undoing(run: Run, graph: Graph, parent: Execution, note: Note, apart: bool) -> None:
    element = graph.process.elements[note[0]]
    if note[2] is None:
        child = graph.nodes[element.compensation_handler or ""].spawn(run, parent, apart)
    else:
        child = parent.spawn(element, apart=apart)
        child.phase, child.data = COMPENSATING, {"done": note[2]}
        run.agenda.append((graph.compensating.execute, child))
    child.variables = {name: thaw(parent.instance, frozen) for name, frozen in note[1]}
