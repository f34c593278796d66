"""Long polling: one thread and one query tell any number of waiting callers when their topics have work."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from bpmnkit.errors import StoreError
from bpmnkit.jobs import queue
from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import READY, jobs
from bpmnkit.runtime.step import Stale

POLL_SECONDS = 0.1
REST_SECONDS = 0.02  # between two looks, so that a busy engine does not pay for each of its commits

_NEXT_TOPIC = Query(
    sa.select(jobs.c.queue).where(READY, jobs.c.queue > param("after")).order_by(jobs.c.queue).limit(1), "after"
)


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[object, tuple[Collection[str], Callable[[], object]]] = {}
        self._rung = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watch(self, topics: Collection[str], callback: Callable[[], object]) -> Iterator[None]:
        key = object()
        with self._lock:
            self._waiting[key] = (topics, callback)
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="bpmnkit-topics", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            self._waiting.pop(key, None)

    def close(self) -> None:
        """Wait for the thread to end, unless someone still polls."""
        if (thread := self._thread) and not self._waiting:
            self._rung.set()
            thread.join(2 * POLL_SECONDS)  # a new poll would keep it

    def _run(self) -> None:
        with self._store.db.pool.listening(self._rung.set):
            while self._wanted():
                time.sleep(REST_SECONDS)
                self._rung.clear()
                with suppress(StoreError, Stale):  # the callers find out when they fetch
                    self._notify(self._topics_with_work())
                self._rung.wait(POLL_SECONDS)

    def _wanted(self) -> bool:
        with self._lock:
            if not self._waiting:
                self._thread = None
            return bool(self._waiting)

    def _topics_with_work(self) -> set[str]:
        db, found, topic = self._store.db, set(), ""
        queue.survey(db, self._store.time())
        while rows := db.rows(_NEXT_TOPIC, topic):
            found.add(topic := rows[0][0])
        return found

    def _notify(self, ready: set[str]) -> None:
        for key, (topics, callback) in self._waiting.copy().items() if ready else ():
            if not ready.isdisjoint(topics) and self._waiting.pop(key, None) is not None:
                callback()
