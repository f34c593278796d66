"""The outbox: a message is stored with its step, and a relay delivers it at least once after the commit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import json

from bpmnkit.awaiting import resolve
from bpmnkit.checks import check_key
from bpmnkit.errors import ExecutionError, MissingHandler, StoreError
from bpmnkit.persistence.outbox_rows import KIND, send
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.values import decode

__all__ = ["KIND", "OutboxMessage", "add_relay", "install", "send"]


@dataclass(frozen=True)
class OutboxMessage:
    """What a relay is given. Its `id` and `key` are the same on every attempt."""

    id: str
    topic: str
    key: str
    payload: Any = field(repr=False)
    attempt: int
    instance_id: str | None
    _step: Work = field(repr=False, compare=False)  # a concurrency limit asks whether the job may go back


def install(store: Store) -> None:
    store.runners[KIND] = _deliver


def add_relay(store: Store, topic: str, function: Callable[[OutboxMessage], object]) -> None:
    check_key("a topic", topic, optional=False)
    store.settings.registry.relays[topic] = function


def _deliver(work: Work, job: JobRow) -> None:
    topic, key, text = json.decode(job.payload or "")
    relay = work.settings.registry.relays.get(topic)
    if relay is None:
        cause = f'no relay is registered for the topic {topic!r}; add @engine.relay("{topic}")'
        raise MissingHandler(cause, element_id=job.element_id, instance_id=job.instance_id)
    try:
        resolve(relay(OutboxMessage(job.id, topic, key, decode(text), work.attempt, job.instance_id, work)))
    except StoreError:  # it called the engine while the database was away, which costs no attempt
        raise
    except Exception as error:
        cause = f"the relay of {topic!r} failed: {type(error).__name__}: {error}"
        raise ExecutionError(cause, element_id=job.element_id, instance_id=job.instance_id) from error
