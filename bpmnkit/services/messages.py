"""Delivering a message to those who wait for it now."""

from collections.abc import Iterator
from functools import lru_cache

import sqlalchemy as sa

from bpmnkit import model, runtime
from bpmnkit.errors import Conflict, NotFound
from bpmnkit.expressions.errors import suggestion
from bpmnkit.persistence.receivers import Message, receivers, start_event
from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.tables.core import subscriptions
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance, Subscription

__all__ = ["Message", "deliver_all", "deliver_one", "deliver_to_one_of"]

_name = subscriptions.c.name
_NEIGHBOURS = Query(
    sa.select(
        sa.select(sa.func.max(_name)).where(_name < param("name")).scalar_subquery(),
        sa.select(sa.func.min(_name)).where(_name >= param("name")).scalar_subquery(),
    ),
    "name",
)


def deliver_one(work: Work, message: Message) -> Instance:
    if reached := deliver_to_one_of(work, message, receivers(work, message)):
        return reached
    hint = _spelling(work, message.name)
    raise NotFound(f"nothing waits for {message}{hint}; `publish` keeps a message until its receiver waits")


def _spelling(work: Work, name: str) -> str:
    """From the models in memory, and the name's neighbours in the index: reading every wait would cost too much."""
    known = {known for definition in list(work.store.catalog.compiled.values()) for known in _names(definition.process)}
    if name not in known:
        known.update(filter(None, work.db.rows(_NEIGHBOURS, name)[0]))
    return "" if name in known else suggestion(name, known)


@lru_cache(maxsize=4096)
def _names(process: model.Process) -> set[str]:
    events = (element.event for element in process.elements.values())
    return {event.name.text for event in events if isinstance(event, model.Message) and event.name}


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
