"""End events that end more than their own token: terminate, and a transaction's cancel."""

from bpmnkit.model import Cancel, Element
from bpmnkit.runtime.events.catching import BoundaryEvent
from bpmnkit.runtime.events.compensation import CompensationThrow
from bpmnkit.runtime.lifecycle import Graph, Node, close_waits, interrupt_children, scope_of
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Execution


class TerminateEnd(Node):
    """The scope's other tokens and its events go as soon as this token arrives, even if the event itself is async."""

    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self._enter_alone, self.enter = self.enter, self._clear_scope

    def _clear_scope(self, run: Run, execution: Execution) -> None:
        scope, cause = scope_of(execution), f"end event {self.id}"
        close_waits(run, scope, cause)
        interrupt_children(run, scope, cause, keep=execution)
        run.node(scope).recount(run, scope)
        self._enter_alone(run, execution)


class CancelEnd(TerminateEnd, CompensationThrow):
    def compensated(self, run: Run, execution: Execution) -> None:
        holder = execution
        while holder.parent is not None:
            holder = holder.parent
            for event in run.node(holder).events:
                if isinstance(event, BoundaryEvent) and isinstance(event.element.event, Cancel):
                    event.catch(run, holder)
                    return
        raise failure(execution, "the transaction has no cancel boundary event")
