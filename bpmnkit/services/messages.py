"""Delivering a message to those who wait for it now."""

from collections.abc import Iterator

from bpmnkit import runtime
from bpmnkit.errors import Conflict, NotFound
from bpmnkit.persistence.receivers import Message, receivers, start_event
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance, Subscription

__all__ = ["Message", "deliver_all", "deliver_one", "deliver_to_one_of"]


def deliver_one(work: Work, message: Message) -> Instance:
    if reached := deliver_to_one_of(work, message, receivers(work, message)):
        return reached
    raise NotFound(f"nothing waits for {message}; `publish` keeps a message until its receiver waits")


def deliver_to_one_of(work: Work, message: Message, found: Iterator[Subscription]) -> Instance | None:
    """To the one receiver that was found, or else to a start event."""
    first = next(found, None)
    if first is None:
        return _start(work, message)
    if next(found, None):
        raise Conflict(f"several receivers wait for {message}; narrow it down, or `correlate` with all=True")
    work.hold(first.id)
    return _resume(work, message, first)


def deliver_all(work: Work, message: Message) -> list[Instance]:
    reached = {}
    found = list(receivers(work, message))
    if found:
        work.hold(found[0].id)  # enough to make a repeat of this call wait
    for subscription in found:
        if subscription.id not in work.closed:  # by an earlier receiver
            reached[subscription.instance_id] = _resume(work, message, subscription)
    started = _start(work, message)
    return [*reached.values(), *([started] if started else [])]


def _resume(work: Work, message: Message, subscription: Subscription) -> Instance:
    execution, wait = work.waiting(subscription.instance_id or "", subscription.segment, subscription.id)
    runtime.resume(work, execution, wait, message.variables)
    return execution.instance


def _start(work: Work, message: Message) -> Instance | None:
    if (start := start_event(work, message)) is None:
        return None
    definition = work.definition(start.definition_id)
    work.find_definition(definition.process.id, version=definition.version)  # refuses a suspended one
    return runtime.start(work, definition, message.variables, message.business_key, event=start.element_id)
