"""An operator's act: who did it and why, recorded in the commit that carries it out."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import json

from bpmnkit.errors import InvalidInput
from bpmnkit.ids import new_id
from bpmnkit.persistence.database import Database, Transaction
from bpmnkit.persistence.instance_rows import add_history
from bpmnkit.persistence.sql import Insert
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.operations import operations
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance
from bpmnkit.tasks.access import Who
from bpmnkit.tasks.requests import checked_text, checked_user
from bpmnkit.values import Packed, encode

Progress = Callable[[int, int], object] | None
"""Told how many are done, and of how many."""

_LOG = Insert(operations)


def check_progress(progress: Progress) -> None:
    """Before the work begins, or `progress=True` would fail only after the first batch has committed."""
    if progress and not callable(progress):
        raise InvalidInput(f"progress must be a function of the work done and the total, not {progress!r}")


class Act:
    def __init__(self, action: str, actor: Who, reason: str | None) -> None:
        self.action = action
        self.user = checked_user(actor)
        self.reason = checked_text("reason", reason)

    @property
    def is_signed(self) -> bool:
        return bool(self.user or self.reason)

    def note(self, work: Work, on: Instance | str | None, element_id: str | None = None, **details: Any) -> None:
        """In an instance's history, or without one in the log of operations."""
        if on is None:
            self.log(work, **details, element_id=element_id)
        elif work.settings.history or self.is_signed:  # what someone has signed is always kept
            facts = Packed(encode("details", {**details, "reason": self.reason}, work.settings.limits))
            event = ("operation", element_id, None, self.action, facts)
            if isinstance(on, Instance) and on.log is not None:
                on.log.append(event)
            else:
                add_history(work, on if isinstance(on, str) else on.id, [event])

    def log(self, work: Work, **details: Any) -> None:
        given = json.encode({name: value for name, value in details.items() if value is not None}).decode()
        work.add(_LOG, new_id(), work.at, self.user, self.action, self.reason, given)

    @contextmanager
    def transaction(self, store: Store) -> Iterator[tuple[Transaction, Work]]:
        """For an act that changes rows directly. What it notes in the step commits with them."""
        work = Work(store, self.user)
        with store.db.transaction() as transaction:
            work.db = transaction
            yield transaction, work
            if work.writes:
                transaction.apply(work.writes)


@contextmanager
def taking_turns(db: Database) -> Iterator[None]:
    """Around one batch of many. SQLite's writers only poll for their turn, so they need a gap to find."""
    began = time.monotonic()
    yield
    if db is db.pool and db.pool.is_sqlite and not db.pool.in_memory:
        time.sleep(min((time.monotonic() - began) / 2, 0.1))
