"""`engine.history`."""

import builtins
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import TextIO, Unpack

import sqlalchemy as sa
from msgspec import json

from bpmnkit import records
from bpmnkit.checks import check_key, check_type, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import history
from bpmnkit.persistence.tables.operations import operations
from bpmnkit.services import retention
from bpmnkit.services.acts import Act, Progress, check_progress
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.instance_search import Filters, Search, of_instance
from bpmnkit.services.timeline import TYPES, Timeline
from bpmnkit.tasks import upkeep
from bpmnkit.tasks.access import Who


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        if not store.joined:
            store.chores.append(retention.Sweeper(store))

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
        conditions = of_instance(db, history, instance_id, called)
        conditions += [listing.contains(db, history.c.events, json.encode(w).decode()) for w in (type, element_id) if w]
        found = (
            timeline.record(id, row, event, values)
            for id, row, event in timeline.events(conditions, limit and limit + 1, after, order)
            if type in (None, event.type) and element_id in (None, event.element)
        )
        return list(islice(found, limit))

    def operations(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest"
    ) -> builtins.list[records.Operation]:
        """Operators' acts that concern no single instance. The others are in their instance's history."""
        return [
            records.Operation(**{**row._mapping, "at": to_datetime(row.at), "details": json.decode(row.details)})
            for row in listing.page(self._store.db, sa.select(operations), operations.c.id, limit, after, order)
        ]

    def export(
        self, file: str | Path | TextIO, format: str | None = None, *, progress: Progress = None,
        **filters: Unpack[Filters],
    ) -> int:  # fmt: skip
        """Write the history of the instances that match as "csv" or "xes", and count them.

        The format is by default a path's suffix, and for an open file CSV.
        """
        from bpmnkit.services.export import FORMATS

        check_key("format", format)
        check_progress(progress)
        if not hasattr(file, "write"):
            check_type("file", file, str, Path)
        if format is None:
            format = Path(file).suffix[1:] if isinstance(file, str | Path) else "csv"
        listing.one_of("format", format := format.lower(), tuple(FORMATS))
        search = Search(self._store, filters)
        if not isinstance(file, str | Path):
            return FORMATS[format](self._store, file).run(search, progress)
        with open(file, "w", encoding="utf-8", newline="") as opened:
            return FORMATS[format](self._store, opened).run(search, progress)

    def purge(
        self, *, older_than: timedelta | None = None, process: str | None = None,
        audit_older_than: timedelta | None = None, messages_older_than: timedelta | None = None,
        dry_run: bool = False, progress: Progress = None, actor: Who = None, reason: str | None = None,
    ) -> int:  # fmt: skip
        """Delete the ended instances whose `historyTimeToLive` is over, or else those that ended `older_than` ago.

        Counts them, without those that they called, which go with them. The audit trails of tasks are kept, unless
        `audit_older_than` is given. Dead letters, and the keys of messages and starts, are kept for at least 30 days,
        unless `messages_older_than` is given.
        """
        check_progress(progress)
        store, act = self._store, Act("purge", actor, reason)
        asked = {
            "older_than": older_than, "audit_older_than": audit_older_than, "messages_older_than": messages_older_than,
        }  # fmt: skip
        age, audit_age, message_age = (None if v is None else span_micros(name, v) for name, v in asked.items())
        if process is not None and (audit_age, message_age) != (None, None):
            raise InvalidInput("audit trails and messages are purged for all processes at once; leave out the process")
        chosen = None if process is None else Definitions(store).get(process).process
        purge = retention.Purge(store, age, chosen, message_age)
        total, done = purge.count() if dry_run or progress else 0, 0
        if dry_run:
            return total
        if act.is_signed or any(span is not None for span in asked.values()):  # first, as it may be cut short
            store.run(lambda work: act.log(work, **asked, process=process))
        for count in purge.steps():
            done += count
            if progress:
                progress(done, max(done, total))
        if audit_age is not None:
            upkeep.purge_audit(store.db, store.time() - audit_age, retention.INSTANCES_AT_ONCE)
        return done
