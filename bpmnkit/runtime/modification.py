"""Moving tokens by hand: cancelling some elements, and starting before others."""

from collections.abc import Sequence

from bpmnkit.errors import InvalidInput
from bpmnkit.model import Element, Kind, Process
from bpmnkit.runtime.activities.process import caller_of
from bpmnkit.runtime.lifecycle import interrupt, scope_of
from bpmnkit.runtime.run import ACTIVE, BEFORE, ENDED, Run
from bpmnkit.runtime.state import Execution, Instance

_CAUSE = "the instance was modified"


def check(run: Run, instance: Instance, cancel: Sequence[str], start_before: Sequence[str]) -> None:
    process = instance.definition.process
    for ids in (cancel, start_before):
        if isinstance(ids, str):
            raise InvalidInput(f"elements are given as a list, such as [{ids!r}]")
        if unknown := [id for id in ids if id not in process.elements]:
            raise InvalidInput(f"process {process.id} has no element {unknown[0]!r}")
    run.step.load_all(instance)
    executions = list(instance.root.walk())
    if idle := set(cancel) - {execution.element.id for execution in executions}:
        raise InvalidInput(f"instance {instance.id} is not at {', '.join(sorted(idle))}")
    for id in start_before:
        _check_start(process, process.elements[id], executions, cancel)


def _check_start(process: Process, element: Element, executions: list[Execution], cancel: Sequence[str]) -> None:
    if element.for_compensation or element.kind is Kind.BOUNDARY_EVENT:
        raise InvalidInput(f"only its event can start {element.id}; start before an element that follows it")
    cancelled = False
    for scope in _enclosing(process, element):
        cancelled = cancelled or scope.id in cancel
        running = 0 if cancelled else sum(_runs(execution, scope) for execution in executions)
        if running > 1:
            raise InvalidInput(f"{scope.id} is running {running} times, so it is unclear where to start {element.id}")
        if scope.loop and not running:
            raise InvalidInput(f"{element.id} is inside the loop {scope.id}; start before {scope.id} instead")


def _enclosing(process: Process, element: Element) -> list[Element]:
    """The subprocesses around an element, outermost first."""
    scopes = []
    while parent := process.elements.get(element.parent or ""):
        scopes.append(element := parent)
    return scopes[::-1]


def _runs(execution: Execution, scope: Element) -> bool:
    """Whether this is a live run of the subprocess, as opposed to the body of its loop."""
    is_body = scope.loop is not None and scope_of(execution).element is not scope
    return execution.element is scope and execution.phase == ACTIVE and not is_body


def move(run: Run, root: Execution, cancel: Sequence[str], start_before: Sequence[str]) -> None:
    """A scope that is left with no token is cancelled too, up to the instance itself and its caller."""
    cancelled = []
    for execution in list(root.walk()):
        if execution.element.id in cancel and execution.phase != ENDED:
            interrupt(run, execution, _CAUSE, outputs=False)
            cancelled.append(execution)
    if start_before and root.phase == BEFORE:
        run.node(root).begin(run, root)
    with run.in_order():
        for id in start_before:
            _place(run, root, id)
    for execution in cancelled:
        _collapse(run, execution, _CAUSE)


def _place(run: Run, root: Execution, id: str) -> None:
    graph, scope = run.node(root).graph, root
    for element in _enclosing(graph.process, graph.process.elements[id]):
        running = next((execution for execution in scope.walk() if _runs(execution, element)), None)
        if running is None:
            running = scope.spawn(element)
            graph.nodes[element.id].open(run, running)
        scope = running
    if scope.phase != ENDED:
        graph.nodes[id].spawn(run, scope)


def cancel_instance(run: Run, root: Execution, cause: str) -> None:
    interrupt(run, root, cause, outputs=False)
    _collapse(run, root, cause)


def _collapse(run: Run, gone: Execution, cause: str) -> None:
    """Cancel whatever was waiting for this execution alone, on through call activities."""
    while (holder := _holder(run, gone)) and holder.phase != ENDED:
        if run.node(holder).dependents(run, holder):
            run.node(holder).recount(run, holder)
            return
        interrupt(run, gone := holder, cause, outputs=False)


def _holder(run: Run, execution: Execution) -> Execution | None:
    found = None if execution.parent else caller_of(run, execution.instance)
    return found[0] if found else execution.parent
