"""The process itself: how an instance starts and ends."""

from collections.abc import Mapping

from bpmnkit.errors import InvalidInput
from bpmnkit.model import Element, Process
from bpmnkit.runtime.lifecycle import Graph, Node, close_waits, survives
from bpmnkit.runtime.run import ACTIVE, BEFORE, ENDED, ENDING, Run
from bpmnkit.runtime.state import Execution, Instance, Wait
from bpmnkit.runtime.variables import write
from bpmnkit.values import Stored


class ProcessNode(Node):
    def __init__(self, graph: Graph, element: Element) -> None:
        super().__init__(graph, element)
        self.is_scope = True

    def begin(self, run: Run, execution: Execution) -> None:
        execution.phase = ACTIVE
        if self.opening:
            survives(run, execution, self.opening)

    def complete(self, run: Run, execution: Execution) -> None:
        execution.phase = ENDING
        for stage in self.finishing:
            stage(run, execution)
        if execution.waits:
            close_waits(run, execution, "the instance completed")
        _close(execution.instance, "completed", None)
        if execution.instance.caller and (found := caller_of(run, execution.instance)):
            caller, wait = found
            run.attempt(lambda run, caller: run.node(caller).occur(run, caller, wait), caller)

    def abort(self, run: Run, execution: Execution, cause: str, outputs: bool) -> None:
        super().abort(run, execution, cause, outputs)
        _close(execution.instance, "cancelled", cause)


def _close(instance: Instance, status: str, cause: str | None) -> None:
    instance.status, instance.root.phase, instance.root.data = status, ENDED, None
    if instance.log is not None:
        instance.log.append(("ended", None, None, cause, status))


def caller_of(run: Run, instance: Instance) -> tuple[Execution, Wait] | None:
    """The call activity that waits for this instance."""
    if instance.caller is None or instance.parent_id is None:
        return None
    segment, wait_id, _ = instance.caller
    return run.step.find(run.step.instance(instance.parent_id), segment, wait_id)


def prepare(run: Run, root: Execution, variables: Mapping[str, Stored]) -> None:
    """Give a new instance its variables, and arm its event subprocesses."""
    earlier = len(run.changes)
    write(run, root, variables)
    del run.changes[earlier:]  # conditional events look at these once, as the process begins
    root.phase = BEFORE
    for event in run.graph(root.instance.definition).root.events:
        event.arm(run, root)


def launch(
    run: Run, instance: Instance, variables: Mapping[str, Stored], event: str | None = None, later: bool = False
) -> None:
    """Schedule a new instance's start, at the given start event or at its plain one."""
    process = instance.definition.process
    event = start_event(process, event)
    if initiator := process.elements[event].initiator:
        variables = {**variables, initiator: run.step.user or variables.get(initiator)}
    prepare(run, instance.root, variables)
    graph = run.graph(instance.definition)
    start = graph.nodes[event]
    token = instance.root.spawn(start.element)
    token.phase = BEFORE
    if later or start.async_before:
        run.agenda.append((start.wait_before, token))
    else:
        run.agenda += ((start.begin, token), (graph.root.begin, instance.root))


def start_event(process: Process, event: str | None) -> str:
    if (id := event or process.initial) is None:
        raise InvalidInput(f"process {process.id} has no plain start event; start it by its message or signal")
    if id not in process.root.start_events:
        raise InvalidInput(f"process {process.id} has no start event {id}")
    return id
