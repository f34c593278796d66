"""Running the application's code away from its step's thread: on an event loop, or against a time limit.

The step's thread waits, and meanwhile does for that code whatever must happen on the thread that commits.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from types import CoroutineType
from typing import Any, TypeVar

T = TypeVar("T")

home: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("home", default=None)
"""The loop that the current call or executor came from, which is free to run coroutines for it."""
on_greenlet: ContextVar[bool] = ContextVar("on_greenlet", default=False)
"""Whether the step runs on that loop itself, inside SQLAlchemy's `run_sync`, so that it must never block."""
visiting: ContextVar["Visit | None"] = ContextVar("visiting", default=None)

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


class HandlerTimeout(TimeoutError):
    """A handler or relay took longer than its `timeout`."""


class Visit:
    """One call that runs elsewhere."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.outer = visiting.get()
        self.depth: int = self.outer.depth + 1 if self.outer else 0
        self.over = False
        self.abandoned = False
        self.touching = threading.RLock()  # held while the call uses the step's connection
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self, start: Callable[[Context], Future[T]], seconds: float | None) -> T:
        context = copy_context()
        context.run(self._enter)
        outcome = start(context)
        outcome.add_done_callback(lambda _: self._errands.put(None))
        try:
            self._serve(seconds)
        except BaseException:
            with self.touching:
                self.abandoned = True
            outcome.cancel()
            raise
        finally:
            self._end()
        return outcome.result()

    def ask(self, errand: Callable[[], T]) -> Future[T]:
        """Have the step's thread do this."""
        answer: Future[T] = Future()
        with self.touching:
            self.check()
            self._errands.put(partial(self._do, errand, answer))
        return answer

    def check(self) -> None:
        if self.over or self.abandoned:
            raise HandlerTimeout("this call is over, and its step has gone on without it")

    def _enter(self) -> None:
        visiting.set(self)
        on_greenlet.set(False)

    def _do(self, errand: Callable[[], T], answer: Future[T]) -> None:
        answer.cancel() if self.over else _fulfil(answer, errand)

    def _serve(self, seconds: float | None) -> None:
        deadline = None if seconds is None else monotonic() + seconds
        try:
            while errand := self._next(None if deadline is None else max(deadline - monotonic(), 0)):
                errand()
        except Empty:
            raise HandlerTimeout(f"it took longer than its timeout of {seconds:g} s") from None

    def _next(self, timeout: float | None) -> Callable[[], None] | None:
        if not on_greenlet.get():
            return self._errands.get(timeout=timeout)
        from sqlalchemy.util import await_only

        return await_only(asyncio.wrap_future(_on_thread(partial(self._errands.get, timeout=timeout), Context())))

    def _end(self) -> None:
        with self.touching:
            self.over = True
        with suppress(Empty):
            while True:
                if errand := self._errands.get_nowait():
                    errand()


def resolve(result: Any, seconds: float | None = None) -> Any:
    """What a function returned or, if that is a coroutine, what the coroutine returns."""
    if type(result) is not CoroutineType:
        return result
    visit, loop = Visit(), home.get()
    if loop is None or not loop.is_running() or (loop is running_loop() and not on_greenlet.get()):
        loop = _background(visit.depth)
    return visit.run(lambda context: context.run(_on_loop, result, loop), seconds)


def run_for(seconds: float, function: Callable[[], Any]) -> Any:
    """Call it on a thread of its own, and stop waiting after so long. The thread cannot be stopped."""
    blocks_home = running_loop() is not None and not on_greenlet.get()

    def start(context: Context) -> Future[Any]:
        if blocks_home:
            context.run(home.set, None)
        return _on_thread(lambda: resolve(function(), seconds), context)

    return Visit().run(start, seconds)


def callers() -> list[int]:
    """This thread, and those that wait for the code that runs on it."""
    threads, visit = [threading.get_ident()], visiting.get()
    while visit is not None and not visit.over:
        threads.append(visit.thread)
        visit = visit.outer
    return threads


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _on_loop(coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> Future[T]:
    home.set(None)  # a synchronous call from the coroutine would block this loop
    outcome: Future[T] = Future()
    task = asyncio.run_coroutine_threadsafe(_report(coroutine, outcome), loop)
    outcome.add_done_callback(lambda _: outcome.cancelled() and task.cancel())
    return outcome


async def _report(coroutine: Coroutine[Any, Any, T], outcome: Future[T]) -> None:
    try:
        settle = partial(outcome.set_result, await coroutine)
    except BaseException as error:  # `sys.exit` in a task would stop the loop
        settle = partial(outcome.set_exception, error)
    if outcome.set_running_or_notify_cancel():
        settle()


def _on_thread(function: Callable[[], T], context: Context) -> Future[T]:
    outcome: Future[T] = Future()
    threading.Thread(target=context.run, args=(_fulfil, outcome, function), name="bpmnkit-call", daemon=True).start()
    return outcome


def _fulfil(outcome: Future[T], function: Callable[[], T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)


def _background(depth: int) -> asyncio.AbstractEventLoop:
    """A shared loop. A coroutine that calls the engine synchronously blocks its own, so each depth has one."""
    with _starting:
        if depth not in _loops:
            loop = _loops[depth] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="bpmnkit-loop", daemon=True).start()
        return _loops[depth]


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    _loops.clear()  # their threads stayed behind


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
