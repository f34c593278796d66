"""Signals, which reach every receiver within the thrower's step."""

from collections import Counter
from functools import partial

from bpmnkit.errors import Conflict
from bpmnkit.expressions import to_text
from bpmnkit.model import Signal
from bpmnkit.runtime.activities.process import launch
from bpmnkit.runtime.environment import evaluate
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.mappings import transferred
from bpmnkit.runtime.pile import freeze, thaw
from bpmnkit.runtime.run import ENDED, Run
from bpmnkit.runtime.state import Execution, Subscription, Wait
from bpmnkit.runtime.step import Step
from bpmnkit.runtime.variables import write
from bpmnkit.values import Stored, decode, encode

_MANY = 8  # receivers in one instance, from which it is cheaper to load all its segments at once


class SignalThrow(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        if isinstance(signal := self.element.event, Signal):
            name = to_text(evaluate(run, execution, signal.name))
            passed = transferred(run, execution, signal.payload)
            payload = {variable: run.step.loaded(execution.instance, stored) for variable, stored in passed.items()}
            key = evaluate(run, execution, signal.business_key) if signal.business_key else None
            broadcast(run, name, payload, None if key is None else to_text(key), signal.asynchronous)
        if execution.phase != ENDED:
            self.complete(run, execution)


def broadcast(
    run: Run, name: str, payload: dict[str, Stored], business_key: str | None = None, later: bool = False
) -> int:
    """Reach those who are waiting now, running instances before start events, and count them."""
    step, reached = run.step, 0
    receivers = step.receivers("signal", name)
    for holder, wait in _waiting(step, [receiver for receiver in receivers if receiver.instance_id]):
        if holder.phase != ENDED and wait in holder.waits:
            run.attempt(partial(_defer if later else receive, wait=wait, payload=payload), holder)
            reached += 1
    starts = [receiver for receiver in receivers if receiver.instance_id is None]
    return reached + sum(_start(run, receiver, payload, business_key, later) for receiver in starts)


def _waiting(step: Step, receivers: list[Subscription]) -> list[tuple[Execution, Wait]]:
    for id, count in Counter(receiver.instance_id for receiver in receivers if receiver.segment).items():
        if id and count > _MANY:
            step.load_all(step.instance(id))
    waiting = []
    for receiver in receivers:
        instance = step.instance(receiver.instance_id or "")
        if not instance.suspended and (found := step.find(instance, receiver.segment, receiver.id)):
            waiting.append(found)
    return waiting


def _start(run: Run, receiver: Subscription, payload: dict[str, Stored], key: str | None, later: bool) -> bool:
    definition = run.step.definition(receiver.definition_id)
    try:
        run.step.find_definition(definition.process.id, version=definition.version)
    except Conflict:  # it is suspended
        return False
    instance = run.step.create(definition, key)
    run.attempt(lambda run, _: launch(run, instance, payload, receiver.element_id, later), instance.root)
    return True


def receive(run: Run, holder: Execution, wait: Wait, payload: dict[str, Stored]) -> None:
    """Let an execution have the event that it waited for, with the variables that came with it."""
    write(run, holder, payload)
    node = run.node(holder)
    (node if wait.element == holder.element.id else node.graph.nodes[wait.element]).occur(run, holder, wait)


def _defer(run: Run, holder: Execution, wait: Wait, payload: dict[str, Stored]) -> None:
    job = run.node(holder).graph.nodes[wait.element].job.wait(run, holder, "signal-delivery")
    frozen = {name: freeze(holder.instance, stored) for name, stored in payload.items()}
    job.name, job.data = wait.name, encode("payload", [wait.id, frozen], run.step.settings.limits)
    run.step.open(holder, job)


def deliver_deferred(run: Run, holder: Execution, job: Wait) -> None:
    run.step.close(holder, job)
    id, frozen = decode(job.data or "")
    if wait := next((wait for wait in holder.waits if wait.id == id), None):
        receive(run, holder, wait, {name: thaw(holder.instance, value) for name, value in frozen.items()})
