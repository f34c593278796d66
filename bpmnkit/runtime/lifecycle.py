"""The one lifecycle of all elements.

    enter -> [async before] -> begin -> execute ... complete -> depart along each flow -> [async after] -> take
                                                             -> with no flow: [async after] -> end

At any point, `interrupt` cuts it short. A `Node` is an element with its stages worked out once, so that an element
pays only for what it uses. Subclasses say what their kind of element does in `execute`.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from bpmnkit.model import Element, Flow, MultiInstance, Process
from bpmnkit.runtime.environment import holds
from bpmnkit.runtime.handlers import listening, tell
from bpmnkit.runtime.jobs import JobSettings
from bpmnkit.runtime.mappings import map_outputs, salvage_outputs
from bpmnkit.runtime.run import ACTIVE, AFTER, BEFORE, COMPENSATING, ENDED, ENDING, Operation, Run, Thrown, failure
from bpmnkit.runtime.state import Execution, Wait


class Graph:
    """A process's nodes. An element that loops has two: the body, and the `inner` one that its children run."""

    root: "Node"
    compensating: "Node"

    def __init__(self, process: Process) -> None:
        self.process = process
        self.nodes: dict[str, Node] = {}
        self.inner: dict[str, Node] = {}
        self.has_inclusive_joins = False

    def node(self, execution: Execution) -> "Node":
        parent = execution.parent
        if parent is None:
            return self.root
        if execution.phase == COMPENSATING:
            return self.compensating
        id = execution.element.id
        return self.inner[id] if parent.element is execution.element and id in self.inner else self.nodes[id]

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """For each element, those from which a token can come straight to it."""
        sources = defaultdict(list)
        for node in self.nodes.values():
            for target in (*(route.target.id for route in node.routes), *node.element.boundary_events):
                sources[target].append(node.id)
        return dict(sources)


class Route:
    """A sequence flow, linked to its target."""

    def __init__(self, flow: Flow, source: "Node", target: "Node", watched: bool) -> None:
        self.flow = flow
        self.source = source
        self.target = target
        self.direct = not (flow.listeners or source.async_after or watched)  # nothing happens on the way

    def follow(self, run: Run, execution: Execution) -> None:
        if self.source.async_after:
            run.step.open(execution, self.source.job.wait(run, execution, "async-after"))
        else:
            self.take(run, execution)

    def take(self, run: Run, execution: Execution) -> None:
        if self.flow.listeners:
            tell(run, execution, self.flow.listeners, "take", flow=self.flow.id)
        if execution.instance.log is not None:
            execution.instance.log.append(("taken", self.flow.id, execution.id))
        execution.data = None
        self.target.admit(run, execution)
        if run.changes:
            run.notify()


class Node:
    """An element that does nothing but pass its token on."""

    label: tuple[str, ...] = ()  # added to its history entries

    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        self.graph = graph
        self.element = element
        self.id = element.id
        flags = element.loop if child else element
        self.async_before = isinstance(flags, Element | MultiInstance) and flags.async_before
        self.async_after = isinstance(flags, Element | MultiInstance) and flags.async_after
        self.job = JobSettings.of(element, graph.process.root, child)
        self.is_scope = bool(child or element.inputs or element.outputs or element.boundary_events)
        self.inputs, self.outputs = element.inputs, element.outputs
        self.results = flags.results if isinstance(flags, MultiInstance) else ()
        self.start_listeners = listening(element.listeners, "start")
        self.end_listeners = listening(element.listeners, "end")
        self.enter: Operation = self.wait_before if self.async_before else self.begin
        # The rest is filled in when the graph is planned.
        self.routes: Sequence[Route] = ()
        self.chooses = False
        self.events: Sequence[Node] = ()  # the events that can occur while it is active
        self.opening: Sequence[Operation] = ()
        self.finishing: Sequence[Operation] = ()

    # What kinds of element differ in

    def execute(self, run: Run, execution: Execution) -> None:
        self.complete(run, execution)

    def arm(self, run: Run, holder: Execution) -> None:
        """Have `holder` wait for this element's event, if it is one that can be waited for."""

    def occur(self, run: Run, holder: Execution, wait: Wait) -> None:
        """What this element waited for has happened."""
        run.step.close(holder, wait)
        self.complete(run, holder)

    def child_ended(self, run: Run, execution: Execution, child: Execution) -> None:
        if not execution.children:
            self.complete(run, execution)

    def recount(self, run: Run, execution: Execution) -> None:
        """Some of its children, all of which are loaded, were cancelled."""

    def dependents(self, run: Run, execution: Execution) -> list[Execution]:
        """What must be interrupted before this execution is."""
        run.step.load_children(execution)
        return list(execution.children.values())

    def withdraw(self, run: Run, execution: Execution, cause: str) -> None:
        """Take back the work that an interrupted execution had offered."""

    def choose(self, run: Run, execution: Execution) -> Sequence[Route]:
        """Every flow whose condition holds, or else the default."""
        return [route for route in self.routes if self.is_open(run, execution, route)] or self.default(execution)

    def is_open(self, run: Run, execution: Execution, route: Route) -> bool:
        flow = route.flow
        return flow.id != self.element.default_flow and (not flow.condition or holds(run, execution, flow.condition))

    def default(self, execution: Execution) -> Sequence[Route]:
        if routes := [route for route in self.routes if route.flow.id == self.element.default_flow]:
            return routes
        raise failure(execution, "no outgoing flow can be taken: no condition holds, and there is no default flow")

    # Entering

    def spawn(self, run: Run, parent: Execution, apart: bool = False) -> Execution:
        """Schedule a new token to enter this element."""
        execution = parent.spawn(self.element, apart=apart)
        execution.phase = BEFORE
        run.agenda.append((self.enter, execution))
        return execution

    def admit(self, run: Run, execution: Execution) -> None:
        """Schedule a token that has left another element to enter this one."""
        execution.element, execution.phase = self.element, BEFORE
        run.agenda.append((self.enter, execution))

    def wait_before(self, run: Run, execution: Execution) -> None:
        run.step.open(execution, self.job.wait(run, execution, "async-before"))

    def begin(self, run: Run, execution: Execution) -> None:
        if self.open(run, execution):
            self.execute(run, execution)

    def open(self, run: Run, execution: Execution) -> bool:
        """Make the element active. False if one of its own events has interrupted it at once."""
        run.budget -= 1
        if run.budget < 0:
            limit = run.step.settings.limits.elements_per_step
            raise failure(execution, f"{limit:,} elements ran with no wait state (elements_per_step): an endless loop?")
        execution.phase = ACTIVE
        if execution.instance.log is not None:
            execution.instance.log.append(("entered", self.id, execution.id, *self.label))
        return not self.opening or survives(run, execution, self.opening)

    # Completing

    def complete(self, run: Run, execution: Execution) -> None:
        if run.changes and not survives(run, execution, ()):
            return
        routes = self.choose(run, execution) if self.chooses else self.routes
        execution.phase = ENDING
        if self.finishing and not survives(run, execution, self.finishing):
            return
        if not routes:
            run.agenda.append((self.wait_after if self.async_after else self.end, execution))
            return
        if self.is_scope or execution.waits or execution.variables or execution.data:
            self.close(run, execution)
            execution.variables, execution.data = {}, None
        log = execution.instance.log
        if log is not None:
            log.append(("completed", self.id, execution.id, *self.label))
        route = routes[0]
        if len(routes) > 1 or not route.direct:
            self.depart(run, execution, routes)
            return
        if log is not None:
            log.append(("taken", route.flow.id, execution.id))
        route.target.admit(run, execution)

    def close(self, run: Run, execution: Execution) -> None:
        if self.outputs:
            map_outputs(run, execution, self.outputs, self.results)
        if execution.waits:
            close_waits(run, execution, f"{self.id} completed")

    def depart(self, run: Run, execution: Execution, routes: Sequence[Route]) -> None:
        """Put a token on each flow. The first flow's moves first."""
        scope = scope_of(execution)
        tokens = [execution, *(scope.spawn(self.element) for _ in routes[1:])]
        for token, route in zip(reversed(tokens), reversed(routes), strict=True):
            token.phase, token.data = AFTER, {"flow": route.flow.id}
            run.agenda.append((route.follow, token))

    def route_of(self, execution: Execution) -> Route:
        return next(route for route in self.routes if route.flow.id == execution.data["flow"])

    def wait_after(self, run: Run, execution: Execution) -> None:
        run.step.open(execution, self.job.wait(run, execution, "async-after"))

    def end(self, run: Run, execution: Execution) -> None:
        """The token has nowhere to go, which may complete its scope."""
        scope = self.retire(run, execution)
        run.node(scope).child_ended(run, scope, execution)

    def retire(self, run: Run, execution: Execution) -> Execution:
        self.close(run, execution)
        if execution.instance.log is not None:
            execution.instance.log.append(("completed", self.id, execution.id, *self.label))
        return remove(execution)

    def proceed(self, run: Run, execution: Execution) -> None:
        """Go on from where an async flag stopped this execution."""
        if execution.phase == BEFORE:
            self.begin(run, execution)
        elif execution.phase == AFTER:
            self.route_of(execution).take(run, execution)
        else:
            self.end(run, execution)

    # Interrupting

    def abort(self, run: Run, execution: Execution, cause: str, outputs: bool) -> None:
        """End this one execution, whose dependents have ended."""
        if execution.phase == ACTIVE:
            execution.phase = ENDING
            tell(run, execution, self.end_listeners, "end")
        if execution.phase == ENDING:
            if outputs:
                salvage_outputs(run, execution, self.outputs, self.results)
            self.withdraw(run, execution, cause)
            if execution.instance.log is not None and execution.parent:
                execution.instance.log.append(("cancelled", self.id, execution.id, *(self.label or [cause])))
        close_waits(run, execution, cause)
        remove(execution)


def survives(run: Run, execution: Execution, stages: Sequence[Operation]) -> bool:
    """Run the stages, and whatever their changes to variables set off. False if that interrupted the execution."""
    for stage in stages:
        stage(run, execution)
    if run.changes:
        run.notify()
    return execution.phase != ENDED


def interrupt(run: Run, execution: Execution, cause: str, outputs: bool = True) -> None:
    """End an execution and all that depends on it, innermost first. `outputs` is whether output mappings run."""
    order, pending = [], [execution]
    while pending:
        order.append(current := pending.pop())
        pending += run.node(current).dependents(run, current)
    try:
        for current in reversed(order):
            run.node(current).abort(run, current, cause, outputs)
    except Thrown as thrown:  # what is being torn down cannot catch anything
        raise failure(thrown.execution, thrown.error) from thrown.error


def interrupt_children(run: Run, scope: Execution, cause: str, keep: Execution | None = None) -> None:
    for child in run.node(scope).dependents(run, scope):
        if child is not keep:
            interrupt(run, child, cause)


def close_waits(run: Run, execution: Execution, cause: str) -> None:
    for wait in execution.waits[:]:
        run.step.close(execution, wait, cause)


def scope_of(execution: Execution) -> Execution:
    return execution.parent or execution


def remove(execution: Execution) -> Execution:
    """Take an execution out of the tree, and return its scope. It can still read its variables."""
    execution.phase = ENDED
    scope = scope_of(execution)
    scope.children.pop(execution.id, None)
    return scope
