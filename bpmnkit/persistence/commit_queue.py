"""SQLite has one writer, so threads that wait for it share the next transaction, and its sync to disk."""

import threading
from collections.abc import Callable, Sequence

from bpmnkit.errors import StoreError
from bpmnkit.persistence.sql import Writes


class Commit:
    """One thread's changes, which succeed or fail apart from those that they share a transaction with."""

    __slots__ = ("done", "error", "writes")

    def __init__(self, writes: Writes) -> None:
        self.writes = writes
        self.done = False
        self.error: BaseException | None = None


class CommitQueue:
    def __init__(self, store: Callable[[Sequence[Commit]], None]) -> None:
        self._store = store
        self._turns = threading.Condition(threading.Lock())
        self._waiting: list[Commit] = []
        self._busy = False

    def write(self, writes: Writes) -> None:
        mine = Commit(writes)
        if group := self._await_turn(mine):
            self._lead(group)
        if mine.error is not None:
            raise mine.error

    def _await_turn(self, mine: Commit) -> list[Commit]:
        """All that is this thread's to store; nothing if another has stored its changes meanwhile."""
        with self._turns:
            self._waiting.append(mine)
            while self._busy and not mine.done:
                self._turns.wait()
            if mine.done:
                return []
            group, self._waiting, self._busy = self._waiting, [], True
            return group

    def _lead(self, group: list[Commit]) -> None:
        try:
            self._store(group)
        except BaseException as error:
            for commit in group:
                commit.error = StoreError(str(error) or "the thread that was committing was interrupted")
            raise
        finally:
            with self._turns:
                for commit in group:
                    commit.done = True
                self._busy = False
                self._turns.notify_all()
