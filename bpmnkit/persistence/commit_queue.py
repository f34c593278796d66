"""SQLite has one writer, so threads that wait for it share the next transaction, and its sync to disk."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from bpmnkit.errors import StoreError
from bpmnkit.persistence.sql import Writes


class Commit:
    """One thread's changes, which succeed or fail apart from those that they share a transaction with."""

    __slots__ = ("error", "taken", "writes")

    def __init__(self, writes: Writes) -> None:
        self.writes = writes
        self.taken = False
        self.error: BaseException | None = None


class CommitQueue:
    """Each thread queues its changes, and waits for its turn. Whoever gets it stores all that is queued."""

    def __init__(self, store: Callable[[Sequence[Commit]], None]) -> None:
        self._store = store
        self._turn = threading.Lock()
        self._waiting: deque[Commit] = deque()

    def write(self, writes: Writes) -> None:
        self._waiting.append(mine := Commit(writes))
        with self._turn:
            if not mine.taken:
                self._lead()
        if mine.error is not None:
            raise mine.error

    def _lead(self) -> None:
        group = []
        try:
            while self._waiting:
                group.append(commit := self._waiting.popleft())
                commit.taken = True
            self._store(group)
        except BaseException as error:
            for commit in group:
                commit.error = StoreError(str(error) or "the thread that was committing was interrupted")
            raise
