"""`engine.history`."""

import builtins
from itertools import islice

import sqlalchemy as sa
from msgspec import json

from bpmnkit import records
from bpmnkit.checks import check_key
from bpmnkit.clock import to_datetime
from bpmnkit.persistence import listing
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import history, instances
from bpmnkit.persistence.tables.operations import operations
from bpmnkit.services.instance_search import CALLED
from bpmnkit.services.timeline import TYPES, Timeline


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, *, instance_id: str | None = None, called: bool = False, type: str | None = None,
        element_id: str | None = None, values: bool = True, limit: int | None = None, after: str | None = None,
        order: str = "oldest",
    ) -> list[records.HistoryEvent]:  # fmt: skip
        """What happened, step by step. `called` adds the instances that this one called, at any depth."""
        listing.check_paging(limit, after, order)
        listing.one_of("type", type, TYPES)
        check_key("element_id", element_id)
        db, timeline = self._store.db, Timeline(self._store)
        conditions = self._of(instance_id, called)
        conditions += [listing.contains(db, history.c.events, json.encode(w).decode()) for w in (type, element_id) if w]
        found = (
            timeline.record(id, row, event, values)
            for id, row, event in timeline.events(conditions, limit and limit + 1, after, order)
            if type in (None, event.type) and element_id in (None, event.element)
        )
        return list(islice(found, limit))

    def _of(self, instance_id: str | None, called: bool) -> builtins.list[Condition]:
        conditions = listing.equal(history, instance_id=instance_id)
        if not called or instance_id is None:
            return conditions
        i, own = instances.c, instances.alias("own").c
        root_id = sa.select(own.root_id).where(own.id == instance_id).scalar_subquery()
        children: dict[str, builtins.list[str]] = {}
        for id, parent_id in self._store.db.select(sa.select(i.id, i.parent_id).where(CALLED, i.root_id == root_id)):
            children.setdefault(parent_id, []).append(id)
        family = [instance_id]
        for id in family:
            family += children.get(id, ())
        return [listing.any_of(history.c.instance_id, family)]

    def operations(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest"
    ) -> builtins.list[records.Operation]:
        """Operators' acts that concern no single instance. The others are in their instance's history."""
        return [
            records.Operation(**{**row._mapping, "at": to_datetime(row.at), "details": json.decode(row.details)})
            for row in listing.page(self._store.db, sa.select(operations), operations.c.id, limit, after, order)
        ]
