"""Deleting ended instances beside live work.

A family goes as a whole, when its root is due. Every transaction is bounded, and an instance's own row goes after all
that refers to it, so a purge that is cut short leaves no orphan and the next one finishes it.

What a repeated message or start is recognised by outlasts its instance, or a redelivery would count twice.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from bpmnkit.clock import MICROSECOND
from bpmnkit.persistence import listing
from bpmnkit.persistence.database import Transaction
from bpmnkit.persistence.listing import Condition, any_of
from bpmnkit.persistence.sql import probe, starting_with
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import blobs, definitions, history, instances, jobs, starts
from bpmnkit.persistence.tables.delivery import ENDED, inbox, outbox_keys
from bpmnkit.services.acts import taking_turns
from bpmnkit.services.instance_search import CALLED
from bpmnkit.tasks import upkeep

INSTANCES_AT_ONCE = 250
ROWS_AT_ONCE = 2500
MESSAGE_MEMORY = timedelta(days=30) // MICROSECOND

_i, _d, _member = instances.c, definitions.c, instances.alias("member").c
Deletion = Callable[[Transaction, list[str], int], int]  # given instances' ids and a limit, it counts its rows


def _has_job(instance_id: sa.ColumnElement[str]) -> Condition:
    """Only a message in the outbox outlives its instance, which must stay until that is delivered."""
    return probe(jobs.c.id, jobs.c.instance_id == instance_id)


_FINISHED = sa.and_(
    _i.parent_id.is_(None),
    ~_has_job(_i.id),
    ~probe(_member.id, _member.parent_id.is_not(None), _member.root_id == _i.id, _has_job(_member.id)),
)
_REMEMBER_STARTS = (
    starts.update()
    .where(starts.c.instance_id == _i.id)
    .values({name: _i[name] for name in ("definition_id", "status", "started_at", "ended_at")})
)


class Purge:
    def __init__(
        self, store: Store, older_than: int | None = None, process: str | None = None, message_age: int | None = None
    ) -> None:
        self._db, self._now = store.db, store.time()
        self._age = _d.history_ttl if older_than is None else sa.literal(older_than, sa.BigInteger)
        self._chosen = listing.equal(definitions, process=process)
        self._message_age = max(MESSAGE_MEMORY, older_than or 0) if message_age is None else message_age

    def _due(self) -> Iterator[tuple[Condition, ...]]:
        for id, age in self._db.select(sa.select(_d.id, self._age).where(self._age.is_not(None), *self._chosen)):
            yield _i.definition_id == id, _i.ended_at.is_not(None), _i.ended_at <= self._now - age, _FINISHED

    def count(self) -> int:
        """Of the roots that are due."""
        return sum(listing.count(self._db, instances, due) for due in self._due())

    def steps(self) -> Iterator[int]:
        """Runs one transaction at a time, and tells how many roots went in it."""
        for due in self._due():
            yield from self._families(due)
        if not self._chosen:
            yield from self._messages()

    def _families(self, due: tuple[Condition, ...]) -> Iterator[int]:
        roots, since = sa.select(_i.id, _i.ended_at).where(*due).order_by(_i.ended_at), -(2**62)
        while rows := self._db.select(roots.where(_i.ended_at >= since).limit(INSTANCES_AT_ONCE)):
            ids, since = [row.id for row in rows], rows[-1].ended_at
            called = sa.select(_i.id).where(CALLED, any_of(_i.root_id, ids)).limit(INSTANCES_AT_ONCE)
            while members := self._db.select(called):
                yield from (0 for _ in self._erase([id for (id,) in members]))
            yield from self._erase(ids)

    def _messages(self) -> Iterator[int]:
        """Dead letters, and the keys by which repeated messages and starts are recognised."""
        for time, *conditions in ((inbox.c.ends_at, ENDED), (outbox_keys.c.sent_at,), (starts.c.ended_at,)):
            old, count = time.table.select().where(time <= self._now - self._message_age, *conditions), ROWS_AT_ONCE
            while count == ROWS_AT_ONCE:
                with taking_turns(self._db), self._db.transaction() as transaction:
                    count = _delete(transaction, time.table, old, ROWS_AT_ONCE)
                yield 0

    def _erase(self, ids: list[str]) -> Iterator[int]:
        pending, erased = list(_DELETIONS), 0
        while pending:
            room = ROWS_AT_ONCE
            with taking_turns(self._db), self._db.transaction() as transaction:
                while pending and (room := room - pending[0](transaction, ids, room)) > 0:
                    pending.pop(0)
                if not pending:
                    transaction.execute(_REMEMBER_STARTS.where(any_of(_i.id, ids)))
                    erased = transaction.execute(instances.delete().where(any_of(_i.id, ids)))
            yield erased


def _some(transaction: Transaction, table: sa.Table, found: sa.Select[Any], limit: int) -> Condition:
    """DELETE and UPDATE have no LIMIT. On PostgreSQL, rows are named by their place, so the planner has no choice."""
    found = found.limit(limit).correlate(None)
    if transaction.pool.is_sqlite:
        return sa.tuple_(*table.primary_key).in_(found.with_only_columns(*table.primary_key))
    place: sa.ColumnElement[Any] = sa.literal_column(f"{table.name}.ctid")
    return place == sa.any_(sa.func.array(found.with_only_columns(place).scalar_subquery()))


def _delete(transaction: Transaction, table: sa.Table, found: sa.Select[Any], limit: int) -> int:
    return transaction.execute(table.delete().where(_some(transaction, table, found, limit)))


def _by_column(table: sa.Table, *conditions: Condition) -> Deletion:
    def delete(transaction: Transaction, ids: list[str], limit: int) -> int:
        return _delete(transaction, table, table.select().where(any_of(table.c.instance_id, ids), *conditions), limit)

    return delete


def _message_contents(transaction: Transaction, ids: list[str], limit: int) -> int:
    found = inbox.select().where(any_of(inbox.c.instance_id, ids), ENDED)
    emptied = inbox.update().values(instance_id=None, business_key=None, match=None, variables=None)
    return transaction.execute(emptied.where(_some(transaction, inbox, found, limit)))


def _large_values(transaction: Transaction, ids: list[str], limit: int) -> int:
    found = blobs.select().select_from(instances).where(any_of(_i.id, ids), starting_with(blobs.c.id, _i.id))
    return _delete(transaction, blobs, found, limit)


# Segments, subscriptions and correlations have gone with the instance's last step.
_DELETIONS: tuple[Deletion, ...] = (
    upkeep.purge,
    _by_column(inbox, ENDED, inbox.c.message_id.is_(None)),
    _message_contents,
    _by_column(history),
    _large_values,
)


class Sweeper:
    """An executor's chore: each call takes `historyTimeToLive` one transaction further, and tells if more is left."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._paused: list[Iterator[int]] = []  # taken out while it runs, since two executors may share a store

    def __call__(self) -> bool:
        try:
            steps = self._paused.pop()
        except IndexError:
            steps = Purge(self._store).steps()
        if more := next(steps, None) is not None:
            self._paused.append(steps)
        return more
