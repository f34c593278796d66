"""Events that wait: start, intermediate and boundary events, and receive tasks."""

from bpmnkit.expressions import to_text
from bpmnkit.model import Conditional, Element, Kind, Message, Signal, Timer
from bpmnkit.runtime.environment import evaluate, local_scope
from bpmnkit.runtime.events.conditions import is_met
from bpmnkit.runtime.events.timers import repeat, timer_wait
from bpmnkit.runtime.lifecycle import Graph, Node, interrupt, interrupt_children, scope_of
from bpmnkit.runtime.run import ACTIVE, BEFORE, COMPENSATING, Run, failure
from bpmnkit.runtime.state import Execution, Wait


class Catcher(Node):
    """An event that another execution, its holder, waits for."""

    def arm(self, run: Run, holder: Execution) -> None:
        if wait := self.wait(run, holder):
            run.step.open(holder, wait)

    def wait(self, run: Run, holder: Execution) -> Wait | None:
        match self.element.event:
            case Timer() as timer:
                return timer_wait(run, holder, timer, self.job)
            case Conditional():
                return Wait(run.step.new_id(), "conditional", self.id)
            case Message(name=name) | Signal(name=name) as event if name:
                kind = "message" if isinstance(event, Message) else "signal"
                if not (text := to_text(evaluate(run, holder, name))):
                    raise failure(holder, f"the {kind} name {name.text} of {self.id} is empty")
                return Wait(run.step.new_id(), kind, self.id, text)
        return None

    def occur(self, run: Run, holder: Execution, wait: Wait) -> None:
        if self.element.interrupting:
            run.step.close(holder, wait)
        elif wait.kind == "timer":
            repeat(run, holder, wait, self.job)
        self.catch(run, holder)

    def catch(self, run: Run, holder: Execution) -> None:
        """Start the path that follows from the event."""
        self.complete(run, holder)


class BoundaryEvent(Catcher):
    def catch(self, run: Run, holder: Execution) -> None:
        if self.element.interrupting:
            interrupt(run, holder, f"boundary event {self.id}")
        scope = self.scope_around(holder)
        assert scope is not None
        if scope.phase == COMPENSATING:
            scope.data["open"] += 1
        self.spawn(run, scope)

    def scope_around(self, holder: Execution) -> Execution | None:
        """A completed scope hangs below the event that compensates it. After a migration, its own may be missing."""
        scope = holder.parent
        while scope is not None and scope.element.id != self.element.parent:
            scope = scope.parent
        return scope


class StartEvent(Catcher):
    """Only that of an event subprocess is ever held by an execution."""

    def catch(self, run: Run, holder: Execution) -> None:
        subprocess = self.graph.nodes[self.element.parent or ""]
        if self.element.interrupting:
            self._take_over(run, holder, f"event subprocess {subprocess.id}")
        subprocess.spawn(run, holder)

    def _take_over(self, run: Run, scope: Execution, cause: str) -> None:
        for child in scope.children.values():
            if local_scope(run, child) is scope:  # Camunda withdraws a lone task before it tells the end listeners
                run.node(child).withdraw(run, child, cause)
        interrupt_children(run, scope, cause)
        disarm_event_subprocesses(run, scope, cause)
        scope.phase, scope.data = ACTIVE, {**(scope.data or {}), "taken_over": True}

    def proceed(self, run: Run, execution: Execution) -> None:
        """An async start event also holds back its process's start listeners."""
        scope = scope_of(execution)
        if scope.phase == BEFORE:
            run.agenda += [(self.begin, execution), (self.graph.root.begin, scope)]
        else:
            super().proceed(run, execution)


def disarm_event_subprocesses(run: Run, scope: Execution, cause: str) -> None:
    elements = scope.instance.definition.process.elements
    for wait in scope.waits[:]:
        if elements[wait.element].kind is Kind.START_EVENT:
            run.step.close(scope, wait, cause)


class IntermediateCatch(Catcher):
    """Also a receive task. After an event-based gateway, it is the gateway that waits."""

    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self.is_scope = True

    def execute(self, run: Run, execution: Execution) -> None:
        event = self.element.event
        if (execution.data and execution.data.get("caught")) or (
            isinstance(event, Conditional) and is_met(run, execution, event)
        ):
            self.complete(run, execution)
        elif wait := self.wait(run, execution):
            run.step.open(execution, wait)
        elif not isinstance(event, Timer):
            run.step.open(execution, Wait(run.step.new_id(), "receive", self.id))

    def catch(self, run: Run, holder: Execution) -> None:
        if holder.element.kind is Kind.EVENT_GATEWAY:
            interrupt(run, holder, f"event {self.id}")
            self.spawn(run, scope_of(holder)).data = {"caught": True}
        else:
            self.complete(run, holder)
