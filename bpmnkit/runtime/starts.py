"""How instances are started from outside, and what the store asks about timers and jobs, which may have no instance."""

from collections.abc import Mapping, Sequence
from functools import partial

from bpmnkit.expressions.schedules import RetryPlan
from bpmnkit.model import Conditional, Element
from bpmnkit.runtime import modification
from bpmnkit.runtime.activities.process import launch, prepare, start_event
from bpmnkit.runtime.activities.user_task import UserTaskNode
from bpmnkit.runtime.events.catching import Catcher
from bpmnkit.runtime.events.conditions import is_met
from bpmnkit.runtime.events.timers import following
from bpmnkit.runtime.interpreter import Interpreter
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Definition, Execution, Instance, Wait
from bpmnkit.runtime.step import Step
from bpmnkit.runtime.variables import Variables, checked
from bpmnkit.values import Stored


def start(
    step: Step,
    definition: Definition,
    variables: Variables = None,
    business_key: str | None = None,
    *,
    event: str | None = None,
    before: Sequence[str] = (),
) -> Instance:
    stored = checked(variables, step.settings.limits)
    run, event = Interpreter(step), None if before else start_event(definition.process, event)
    if event and business_key is None:
        business_key = _key_from_form(definition.process.elements[event], stored)
    instance = step.create(definition, business_key)
    if before:
        modification.check(run, instance, (), before)
        run.attempt(partial(prepare, variables=stored), instance.root)
        run.perform(partial(modification.move, cancel=(), start_before=before), instance.root)
    else:
        run.perform(lambda run, _: launch(run, instance, stored, event), instance.root)
    return instance


def _key_from_form(start: Element, stored: Mapping[str, Stored]) -> str | None:
    value = stored.get(start.form.business_key or "") if start.form else None
    return str(value) if type(value) in (str, int) else None


def start_on_conditions(
    step: Step, definition: Definition, variables: Variables = None, business_key: str | None = None
) -> list[Instance]:
    """Start an instance at each conditional start event whose condition holds for these variables."""
    process, outside = definition.process, _outside(step, definition)
    outside.variables = checked(variables, step.settings.limits)
    names = (None, *outside.variables)
    met: list[str] = []

    def collect(run: Run, outside: Execution) -> None:
        for id in process.root.start_events:
            event = process.elements[id].event
            if isinstance(event, Conditional) and event.variable in names and is_met(run, outside, event):
                met.append(id)

    Interpreter(step).attempt(collect, outside)
    return [start(step, definition, variables, business_key, event=id) for id in met]


def start_waits(step: Step, definition: Definition) -> list[Wait]:
    """What a deployed process's timer, message and signal start events wait for."""
    waits: list[Wait | None] = []

    def collect(run: Run, outside: Execution) -> None:
        for id in definition.process.root.start_events:
            node = run.graph(definition).nodes[id]
            if isinstance(node, Catcher) and not isinstance(node.element.event, Conditional):
                waits.append(node.wait(run, outside))

    Interpreter(step).attempt(collect, _outside(step, definition))
    return [wait for wait in waits if wait]


def start_on_timer(step: Step, definition: Definition, wait: Wait) -> Wait | None:
    """Start an instance, and return the next wait of the timer's cycle."""
    step.origin = step.origin or wait.id
    start(step, definition, event=wait.element)
    return continue_cycle(step, None, definition, wait)


def continue_cycle(step: Step, execution: Execution | None, definition: Definition, wait: Wait) -> Wait | None:
    """Split the rest of a cycle off a timer, so that a firing which fails does not hold up the later ones.

    The next wait is opened if an execution holds the timer. That of a start event is the caller's to store.
    """
    run = Interpreter(step)
    node = _node_of(run, execution, definition, wait)
    repeats = execution is None or not node.element.interrupting or isinstance(node, UserTaskNode)
    again = following(run, execution or _outside(step, definition), wait, node.job) if repeats else None
    if again and execution:
        wait.data = None
        step.open(execution, again)
    return again


def retry_plan(step: Step, execution: Execution | None, definition: Definition, wait: Wait) -> RetryPlan | None:
    """A job's `failedJobRetryTimeCycle` as it evaluates now. None means the default."""
    run = Interpreter(step)
    return _node_of(run, execution, definition, wait).job.retry_plan(run, execution or _outside(step, definition))


def _node_of(run: Run, execution: Execution | None, definition: Definition, wait: Wait) -> Node:
    graph = run.graph(definition)
    return graph.node(execution) if execution and execution.element.id == wait.element else graph.nodes[wait.element]


def _outside(step: Step, definition: Definition) -> Execution:
    """Where a start event's expressions are evaluated: there is no instance yet, so there are no variables."""
    return Instance("", definition, None, step.at, step.user).root
