"""Storing a step's outgoing messages, each as a job, and remembering their keys."""

from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from msgspec import json

from bpmnkit.ids import new_id
from bpmnkit.persistence.sql import Insert, Query, param
from bpmnkit.persistence.tables.delivery import outbox_keys
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.values import encode

if TYPE_CHECKING:
    from bpmnkit.persistence.work import Work

KIND = "outbox"
ATTEMPTS = 3

_ADD_KEY = Insert(outbox_keys)  # of two steps that race for a key, one is replayed and then finds it
_KNOWN = Query(sa.select(outbox_keys.c.id).where(outbox_keys.c.id == param("id")), "id")


def key_of(*parts: object) -> str:
    """A short, fixed-width id for what a caller names in words of any length."""
    return blake2b(json.encode(parts), digest_size=16).hexdigest()


def send(work: "Work", topic: str, payload: Any, *, instance_id: str, definition_id: str, element_id: str) -> None:
    """Store a message of the engine's own with this step. Its id is its key."""
    _add(work, topic, None, encode("payload", payload, work.settings.limits), instance_id, definition_id, element_id)


def send_recorded(work: "Work") -> None:
    """Store what this step's handlers gave to `ctx.outbox`."""
    for call in work.calls:
        for topic, key, text, derived in call._sent:
            if derived or _is_first(work, topic, key):  # a call commits once, so its own keys need no row
                _add(work, topic, key, text, call.instance_id, call._execution.instance.definition.id, call.element_id)


def _is_first(work: "Work", topic: str, key: str) -> bool:
    id = key_of(topic, key)
    sent = work.outbox_keys = work.outbox_keys or set()
    if id in sent or work.db.rows(_KNOWN, id):
        return False
    sent.add(id)
    work.add(_ADD_KEY, id, work.at)
    return True


def _add(
    work: "Work", topic: str, key: str | None, text: str, instance_id: str, definition_id: str, element_id: str
) -> None:
    id = new_id()
    payload = json.encode((topic, id if key is None else key, text)).decode()
    work.jobs.append(
        JobRow(
            id, KIND, "", instance_id, "", definition_id, element_id, 0, work.at, False, ATTEMPTS, work.at,
            payload=payload,
        )
    )  # fmt: skip
