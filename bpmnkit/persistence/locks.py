"""Locks by name, within one process. They only spare work: the commit decides every race."""

import threading


class Locks:
    def __init__(self) -> None:
        self._held: dict[str, tuple[int, threading.Lock]] = {}

    def acquire(self, key: str, patience: float) -> bool:
        """False if this thread has the lock already, or has waited `patience` seconds. It then goes ahead without."""
        mine = (threading.get_ident(), threading.Lock())
        mine[1].acquire()
        while (holder := self._held.setdefault(key, mine)) is not mine:
            if holder[0] == mine[0] or not holder[1].acquire(timeout=patience):
                return False
            holder[1].release()
        return True

    def release(self, key: str) -> None:
        self._held.pop(key)[1].release()
