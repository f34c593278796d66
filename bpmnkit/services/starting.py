"""The options of `start` and `start_many`."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_key, listed
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.persistence.outbox_rows import key_of
from bpmnkit.persistence.sql import Insert, Query, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import starts
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Stale
from bpmnkit.services.instance_records import record_of_row
from bpmnkit.services.instances import Instances

T = TypeVar("T")

_ADD = Insert(starts)  # of two starts that race for a key, one is replayed and then finds it
_STARTED = Query(sa.select(starts).where(starts.c.id == param("id")), "id")


def once(process: str, key: str, start: Callable[[Work], records.Instance]) -> Callable[[Work], records.Instance]:
    """A step that starts an instance, or else returns the one that this key has started."""
    check_key("idempotency_key", key)
    if not key.strip():
        raise InvalidInput("idempotency_key is blank; leave it out to start an instance every time")
    id = key_of("start", process, key)

    def step(work: Work) -> records.Instance:
        work.hold(id)
        for row in work.db.rows(_STARTED, id):
            return _started(work.store, *row[1:])
        work.origin = id
        instance = start(work)
        work.add(_ADD, id, instance.id, None, None, None, None)
        return instance

    return step


def _started(
    store: Store, id: str, definition_id: str | None, status: str | None, started_at: int | None, ended_at: int | None
) -> records.Instance:
    if definition_id is None:
        try:
            return Instances(store).get(id)
        except NotFound:
            raise Stale from None  # it was purged just now, and the key's row tells the rest
    return record_of_row(store, id, definition_id, None, status, False, None, id, None, started_at, ended_at)


def paired(variables: Iterable[T], business_keys: Iterable[str | None] | None) -> list[tuple[T, str | None]]:
    each = listed("the sets of variables", variables)
    if business_keys is None:
        return [(one, None) for one in each]
    keys = [business_keys] if isinstance(business_keys, str) else listed("business_keys", business_keys)
    if len(each) != len(keys):
        raise InvalidInput(f"there are {len(keys):,} business keys for {len(each):,} sets of variables")
    for key in keys:
        check_key("a business key", key)
    return list(zip(each, keys, strict=True))
