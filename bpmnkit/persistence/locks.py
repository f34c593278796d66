"""Locks by name, within one process. They only spare work: the commit decides every race."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Locks:
    def __init__(self) -> None:
        self._held: dict[str, tuple[int, threading.Lock]] = {}

    @contextmanager
    def hold(self, key: str, patience: float = 60) -> Iterator[None]:
        """Goes ahead without the lock if this thread has it already, or after `patience` seconds."""
        mine = (threading.get_ident(), threading.Lock())
        with mine[1]:
            while (holder := self._held.setdefault(key, mine)) is not mine:
                if holder[0] == mine[0] or not holder[1].acquire(timeout=patience):
                    break
                holder[1].release()
            try:
                yield
            finally:
                if holder is mine:
                    del self._held[key]
