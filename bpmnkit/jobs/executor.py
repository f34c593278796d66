"""Driving a dispatcher: on the caller's thread until nothing is due, or in the background on many."""

import asyncio
import threading
import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Self

from bpmnkit import awaiting
from bpmnkit.errors import StoreError
from bpmnkit.jobs import runner, throttle
from bpmnkit.jobs.chores import Chores
from bpmnkit.jobs.dispatcher import Dispatcher
from bpmnkit.jobs.leases import Held
from bpmnkit.jobs.logs import log
from bpmnkit.jobs.pace import HORIZON_SECONDS
from bpmnkit.jobs.queue import Selection
from bpmnkit.persistence.store import Store
from bpmnkit.runtime.step import Stale

POLL_SECONDS = 0.1
BACKSTOP_SECONDS = 0.5  # in place of that while idle, where the database tells us about new work
OUTAGE_PAUSE_SECONDS = 0.5


def run_until_idle(store: Store, selection: Selection, lease: float) -> int:
    """Returns the number of attempts made."""
    ready: deque[Held] = deque()
    dispatcher = Dispatcher(store, selection, 1, lease, ready.append)
    attempts = 0
    try:
        while True:
            dispatcher.look()
            dispatcher.claim()
            if not ready and not dispatcher.sweeping:
                return attempts
            finished: list[Held] = []
            deadline = monotonic() + HORIZON_SECONDS
            while ready and (not finished or monotonic() < deadline):
                finished.append(held := ready.popleft())
                attempts += not held.lost_race
                runner.run(store, held, dispatcher.suspensions)
            dispatcher.settle(finished)
    finally:
        dispatcher.close()


class Executor:
    """Runs jobs in the background, between `start` and `stop` or inside a `with` block."""

    def __init__(self, store: Store, selection: Selection, concurrency: int, lease: float) -> None:
        self._store = store
        self._ready: SimpleQueue[Held | None] = SimpleQueue()
        self._finished: SimpleQueue[Held | None] = SimpleQueue()
        self._dispatcher = Dispatcher(store, selection, concurrency, lease, self._ready.put)
        self._rung = False
        self._home: asyncio.AbstractEventLoop | None = None  # where `async def` handlers run, if not on ours
        self._chores = Chores(store.chores)
        self._thread = threading.Thread(target=self._dispatch, name="bpmnkit-dispatcher", daemon=True)
        self._workers = [
            threading.Thread(target=self._work, name=f"bpmnkit-worker-{n}", daemon=True) for n in range(concurrency)
        ]

    def start(self) -> Self:
        for thread in (*self._workers, self._thread, self._chores):
            thread.start()
        return self

    def stop(self, *, wait: bool = True) -> None:
        """Let running jobs finish, and hand back the rest."""
        self._dispatcher.accepting = False
        self._finished.put(None)
        self._chores.stopping.set()
        for thread in (self._thread, self._chores, *self._workers):
            if wait and thread.is_alive():
                thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        self._home = asyncio.get_running_loop()
        return self.start()

    async def __aexit__(self, *_: object) -> None:
        await asyncio.wrap_future(awaiting.on_thread(self.stop))  # running handlers need the loop to finish

    def _ring(self) -> None:
        if not self._rung:
            self._rung = True
            self._finished.put(None)

    def _work(self) -> None:
        awaiting.home.set(self._home)
        dispatcher, throttle.executor_thread.yields = self._dispatcher, True
        while (held := self._ready.get()) is not None:
            try:
                if dispatcher.accepting or held.work is not None:
                    runner.run(self._store, held, dispatcher.suspensions)
            except BaseException as error:
                log.warning("job %s goes back to the queue with no attempt counted: %s", held.job.id, error)
                time.sleep(OUTAGE_PAUSE_SECONDS)
            self._finished.put(held)

    def _dispatch(self) -> None:
        try:
            with self._store.db.pool.listening(self._ring):
                self._loop(self._dispatcher)
        finally:
            for _ in self._workers:
                self._ready.put(None)
            self._dispatcher.close()

    def _loop(self, dispatcher: Dispatcher) -> None:
        poll_at, away = 0.0, False
        while dispatcher.accepting or dispatcher.active:
            finished = self._collect(max(poll_at - monotonic(), 0))
            try:
                dispatcher.settle(finished)
                if self._rung or monotonic() >= poll_at:
                    self._rung = False
                    dispatcher.settle(self._take_back(dispatcher.pace.surplus(dispatcher.active)))
                    dispatcher.look()
                    poll_at = monotonic() + self._pause()
                dispatcher.claim()
                away = False
            except Stale:
                poll_at = 0.0
            except Exception as error:
                if not away:
                    log.warning("the executor keeps trying: %s", error, exc_info=not isinstance(error, StoreError))
                away = True
                if not dispatcher.accepting and dispatcher.only_unsettled():
                    return  # their leases will run out
                time.sleep(OUTAGE_PAUSE_SECONDS)
                poll_at = 0.0

    def _take_back(self, count: int) -> list[Held]:
        """Jobs that no thread has started. A replay has run its handlers, so it stays."""
        taken: list[Held] = []
        with suppress(Empty):
            for _ in range(min(count, self._ready.qsize())):
                held = self._ready.get_nowait()
                taken.append(held) if held and held.work is None else self._ready.put(held)
        return taken

    def _collect(self, timeout: float) -> list[Held]:
        """Wait for something to happen, then take all that has finished."""
        items = []
        with suppress(Empty):
            items.append(self._finished.get(timeout=timeout))
        items += [self._finished.get() for _ in range(self._finished.qsize())]
        return [held for held in items if held is not None]

    def _pause(self) -> float:
        dispatcher = self._dispatcher
        if dispatcher.sweeping:
            return 0.001
        resting = self._store.db.pool.doorbell.hears_others and not dispatcher.active and dispatcher.top is None
        pause = BACKSTOP_SECONDS if resting else POLL_SECONDS
        if (rest := dispatcher.rest_until - monotonic()) > 0:
            pause = min(pause, rest)
        due = dispatcher.next_due
        return pause if due is None else min(pause, max((due - self._store.time()) / 1e6, 0.001))
