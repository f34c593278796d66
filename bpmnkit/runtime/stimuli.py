"""What can happen to instances from outside. Each function runs until every token rests.

Variables that cannot be accepted raise `InvalidInput`. Any other failure is an `ExecutionError`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from bpmnkit.errors import BpmnError
from bpmnkit.expressions import ExpressionError
from bpmnkit.expressions.schedules import RetryPlan
from bpmnkit.model import MISSING, Conditional
from bpmnkit.runtime import modification
from bpmnkit.runtime.activities.external import throws_error
from bpmnkit.runtime.activities.forms import check_submission
from bpmnkit.runtime.activities.process import launch, prepare, start_event
from bpmnkit.runtime.activities.service import keep_result
from bpmnkit.runtime.activities.user_task import UserTaskNode
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.environment import Surroundings
from bpmnkit.runtime.events import errors, escalations, signals
from bpmnkit.runtime.events.catching import Catcher
from bpmnkit.runtime.events.timers import following
from bpmnkit.runtime.handlers import invoke
from bpmnkit.runtime.interpreter import Interpreter
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.mappings import deliver
from bpmnkit.runtime.migration import Migration
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Definition, Execution, Instance, Wait
from bpmnkit.runtime.step import NewTask, Step
from bpmnkit.runtime.variables import checked, write
from bpmnkit.values import Stored

Variables = Mapping[str, Any] | None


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
    instance = step.create(definition, business_key)
    if before:
        modification.check(run, instance, (), before)
        run.attempt(partial(prepare, variables=stored), instance.root)
        run.perform(partial(modification.move, cancel=(), start_before=before), instance.root)
    else:
        run.perform(lambda run, _: launch(run, instance, stored, event), instance.root)
    return instance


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


def _node_of(run: Run, execution: Execution | None, definition: Definition, wait: Wait) -> Node:
    graph = run.graph(definition)
    return graph.node(execution) if execution and execution.element.id == wait.element else graph.nodes[wait.element]


def _outside(step: Step, definition: Definition) -> Execution:
    """Where a start event's expressions are evaluated: there is no instance yet, so there are no variables."""
    return Instance("", definition, None, step.at, step.user).root


def resume(step: Step, execution: Execution, wait: Wait, variables: Variables = None, local: Variables = None) -> None:
    """What the wait waited for has happened."""
    run, limits = Interpreter(step), step.settings.limits
    if (
        wait.kind not in ("message", "signal")
        or execution.instance.definition.process.elements[wait.element].interrupting
    ):
        step.origin = step.origin or wait.id
    stored, own = checked(variables, limits), checked(local, limits)
    if wait.kind == "task":
        check_submission(execution, {**(variables or {}), **(local or {})})
    if own:
        write(run, execution, own, local=True)
    run.perform(partial(_resume, wait=wait, variables=stored), execution)


def _resume(run: Run, execution: Execution, wait: Wait, variables: dict[str, Stored]) -> None:
    node = run.node(execution)
    if wait.kind in ("async-before", "async-after"):
        write(run, execution, variables)
        run.step.close(execution, wait)
        node.proceed(run, execution)
    elif wait.kind == "signal-delivery":
        signals.deliver_deferred(run, execution, wait)
    elif wait.kind == "task" and isinstance(node, UserTaskNode):
        node.accept(run, execution, variables)
        node.occur(run, execution, wait)
    elif wait.kind == "external":
        deliver(run, execution, variables)
        node.occur(run, execution, wait)
    else:
        signals.receive(run, execution, wait, variables)


def raise_error(step: Step, execution: Execution, wait: Wait, error: BpmnError) -> None:
    """A person or a worker reports a BPMN error in place of completing."""
    checked(error.variables, step.settings.limits)
    step.origin = step.origin or wait.id
    Interpreter(step).perform(partial(errors.throw, error=error), execution)


def escalate(step: Step, execution: Execution, wait: Wait, code: str, variables: Variables = None) -> None:
    """A person reports an escalation, which something must catch."""
    stored = checked(variables, step.settings.limits)

    def report(run: Run, execution: Execution) -> None:
        write(run, execution, stored)
        if not escalations.escalate(run, execution, code):
            raise failure(execution, f"no escalation event catches {code}")

    Interpreter(step).perform(report, execution)


def external_failed(
    step: Step,
    execution: Execution,
    wait: Wait,
    message: str | None,
    details: str | None,
    variables: Variables = None,
    local: Variables = None,
) -> bool:
    """A worker reports a failure. True if a `camunda:errorEventDefinition` made a BPMN error of it."""
    stored, own = checked(variables, step.settings.limits), checked(local, step.settings.limits)

    def report(run: Run, execution: Execution) -> None:
        write(run, execution, own, local=True)
        write(run, execution, stored)
        throws_error(run, execution, wait, message, details)

    Interpreter(step).perform(report, execution)
    return wait not in execution.waits


def serve_topic(step: Step, execution: Execution, wait: Wait) -> None:
    """Do an external task's work with the handler that is registered for its topic."""
    step.origin = step.origin or wait.id
    topic = wait.name or ""

    def serve(run: Run, execution: Execution) -> None:
        if (function := step.settings.registry.topics.get(topic)) is None:
            raise failure(execution, f"no handler serves the topic {topic}")
        keep_result(run, execution, invoke(run, function, Context(step, execution, wait.element, topic)))
        run.node(execution).occur(run, execution, wait)

    Interpreter(step).perform(serve, execution)


def task_event(step: Step, execution: Execution, wait: Wait, event: str) -> None:
    """Run a task's assignment or update listeners."""
    run = Interpreter(step)
    if isinstance(node := run.node(execution), UserTaskNode):
        run.perform(partial(node.announce, wait=wait, event=event), execution)


def describe_task(step: Step, execution: Execution, wait: Wait) -> NewTask:
    """A waiting task as its model would offer it now, for restoring a lost row. No listener runs."""
    run = Interpreter(step)
    if not isinstance(node := run.node(execution), UserTaskNode):
        raise failure(execution, "it is no user task")
    return node.offer(run, execution, wait)


def signal(step: Step, name: str, variables: Variables = None) -> int:
    """Returns how many receivers it reached."""
    run = Interpreter(step)
    reached = signals.broadcast(run, name, checked(variables, step.settings.limits))
    run.settle()
    return reached


def set_variables(step: Step, execution: Execution, variables: Variables, local: bool = False) -> None:
    stored = checked(variables, step.settings.limits)
    Interpreter(step).perform(partial(write, stored=stored, local=local), execution)


def cancel(step: Step, instance: Instance, reason: str | None) -> None:
    """End an instance, those that it has called, and its call activity. Listeners run; output mappings do not."""
    cause = reason or "the instance was cancelled"
    Interpreter(step).perform(partial(modification.cancel_instance, cause=cause), instance.root)


def modify(
    step: Step,
    instance: Instance,
    cancel: Sequence[str] = (),
    start_before: Sequence[str] = (),
    variables: Variables = None,
) -> None:
    """Set variables, cancel every run of some elements, and put a token before others."""
    run, stored = Interpreter(step), checked(variables, step.settings.limits)
    modification.check(run, instance, cancel, start_before)
    write(run, instance.root, stored)
    run.perform(partial(modification.move, cancel=cancel, start_before=start_before), instance.root)


def migrate(
    step: Step, instance: Instance, definition: Definition, mapping: Mapping[str, str], *, dry_run: bool = False
) -> list[str]:
    """What keeps the instance from moving to the definition. If nothing does, it is moved, except in a dry run."""
    run = Interpreter(step)
    migration = Migration(run, instance, definition, mapping)
    problems = migration.problems()
    if not problems and not dry_run:
        run.perform(migration.apply, instance.root)
    return problems


def retry_plan(step: Step, execution: Execution | None, definition: Definition, wait: Wait) -> RetryPlan | None:
    """A job's `failedJobRetryTimeCycle` as it evaluates now. None means the default."""
    run = Interpreter(step)
    return _node_of(run, execution, definition, wait).job.retry_plan(run, execution or _outside(step, definition))


def form_defaults(step: Step, execution: Execution) -> dict[str, Any]:
    """What a task's form fields start out as: the variable of that name, or else the default, if it has a value."""
    around, form = Surroundings(Interpreter(step), execution), execution.element.form
    values = {}
    for field in form.fields if form else ():
        if (stored := execution.lookup(field.id)) is not MISSING:
            values[field.id] = step.fresh(execution.instance, stored)
        elif field.default:
            with suppress(ExpressionError):
                values[field.id] = deepcopy(field.default(around))
    return values
