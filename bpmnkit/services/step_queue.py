"""Many callers' steps on one thread, with one commit for all that are ready.

A thread for each caller costs several times the step itself, since the interpreter's lock changes hands at every
call to the database. One thread would let a slow handler or a locked row hold up the rest, so a lookout replaces
it when it lingers.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from time import monotonic, sleep
from typing import TypeVar

from bpmnkit.awaiting import fulfil
from bpmnkit.persistence.groups import commit_together
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Stale

log = logging.getLogger("bpmnkit")

GROUP = 256
PATIENCE_SECONDS = 0.01
SLOW_SECONDS = 0.002
IDLE_SECONDS = 1.0
MOST_THREADS = 64

Done = Callable[[BaseException | None], object]
Turn = Callable[[], None]
T = TypeVar("T")


class _Step:
    __slots__ = ("action", "context", "done", "key", "user", "work")

    def __init__(self, key: str, action: Callable[[Work], object], user: str | None, done: Done) -> None:
        self.key, self.action, self.user, self.done = key, action, user, done
        self.context = copy_context()
        self.work: Work | None = None  # its first attempt

    def release(self) -> None:
        if self.work:
            self.work.release()

    def end(self, error: BaseException | None) -> None:
        self.release()
        try:
            self.done(error)
        except Exception:
            log.exception("the callback of a queued step failed")


class StepQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._changed = threading.Condition(threading.Lock())
        self._waiting: deque[_Step | Turn] = deque()
        self._ready: dict[str, _Step] = {}  # by key
        self._runner: threading.Thread | None = None
        self._lookout: threading.Thread | None = None
        self._running: Turn | None = None
        self._threads = 0
        self._closed = False
        self._slow = False  # the last step waited for a handler, so the next gets a thread to itself at once

    def submit(self, key: str, action: Callable[[Work], object], user: str | None, done: Done) -> None:
        """`key` is what the step holds. `done` gets its error or None, on another thread, after the commit."""
        self._add(_Step(key, action, user, done))

    def call(self, function: Callable[[], T]) -> Future[T]:
        """Between the steps, do something that commits by itself."""
        outcome: Future[T] = Future()
        self._add(partial(copy_context().run, fulfil, outcome, function))
        return outcome

    def close(self) -> None:
        """Wait for what is queued. From now on no thread idles."""
        with self._changed:
            self._closed, threads = True, (self._runner, self._lookout)
            self._changed.notify()
        for thread in threads:
            if thread and thread is not threading.current_thread():
                thread.join()

    def _add(self, item: _Step | Turn) -> None:
        with self._changed:
            self._waiting.append(item)
            self._wake()

    def _wake(self) -> None:
        if self._runner is None or not self._runner.is_alive():  # the latter after a fork
            self._start_runner()
            self._lookout = threading.Thread(target=self._look_out, name="bpmnkit-lookout", daemon=True)
            self._lookout.start()
        elif self._slow and self._running is not None:
            self._relieve_runner()
        self._changed.notify()

    def _start_runner(self) -> None:
        self._runner = threading.Thread(target=self._run, name="bpmnkit-steps", daemon=True)
        self._running, self._threads = None, self._threads + 1
        self._runner.start()

    def _relieve_runner(self) -> None:
        if (self._waiting or self._ready) and self._threads < MOST_THREADS:
            self._start_runner()

    def _look_out(self) -> None:
        seen = None
        while self._lookout is threading.current_thread():
            sleep(PATIENCE_SECONDS)
            with self._changed:
                if seen is not None and seen is self._running:
                    self._relieve_runner()
                seen = self._running

    def _run(self) -> None:
        while turn := self._next():
            turn()

    def _next(self) -> Turn | None:
        """None if this thread is no longer needed."""
        with self._changed:
            if self._runner is threading.current_thread():
                self._running = None
                self._changed.wait_for(lambda: self._waiting or self._ready or self._closed, IDLE_SECONDS)
                if self._waiting or self._ready:
                    self._running = turn = self._take()
                    if self._slow:
                        self._relieve_runner()
                    return turn
                self._runner = self._lookout = None
            self._threads -= 1
            return None

    def _take(self) -> Turn:
        if self._ready and not self._group_can_grow():
            group, self._ready = list(self._ready.values()), {}
            return partial(self._commit, group)
        item = self._waiting.popleft()
        return partial(item.context.run, self._prepare, item) if isinstance(item, _Step) else item

    def _group_can_grow(self) -> bool:
        """A replay must see what is ready, and so must a repeat, or the handlers behind it would run twice."""
        step = self._waiting[0] if self._waiting else None
        return isinstance(step, _Step) and len(self._ready) < GROUP and not step.work and step.key not in self._ready

    def _prepare(self, step: _Step) -> None:
        try:
            if step.work:
                self._store.finish(step.work.again(), step.action)
            elif self._left_for_later(step, Work(self._store, step.user)):
                return
        except BaseException as error:
            step.end(error)
        else:
            step.end(None)

    def _left_for_later(self, step: _Step, work: Work) -> bool:
        """Make the first attempt. A step whose handler has written stays on this thread until it is stored."""
        step.work, began = work, monotonic()
        try:
            self._store.prepare(work, step.action)
            self._slow = bool(work.calls) and monotonic() - began > SLOW_SECONDS
            if work.transaction is None and self._join_group(step):
                return True
            self._store.commit((work,))
        except Stale:
            work.release()
            self._store.finish(work.again(), step.action)
        return False

    def _join_group(self, step: _Step) -> bool:
        with self._changed:
            if self._runner is not threading.current_thread():
                return False
            self._ready[step.key] = step
            return True

    def _commit(self, group: list[_Step]) -> None:
        unstored = {step: step.work for step in group if step.work}

        def commit(steps: list[_Step]) -> None:
            self._store.commit([unstored[step] for step in steps])
            for step in steps:
                del unstored[step]
                step.end(None)

        try:
            self._replay(commit_together(unstored, commit))
        except BaseException as error:
            for step in unstored:
                step.end(error)

    def _replay(self, steps: list[_Step]) -> None:
        for step in steps:
            step.release()
        with self._changed:
            self._waiting.extendleft(reversed(steps))
            if self._runner is not threading.current_thread():  # its relief may be asleep, or gone
                self._wake()
