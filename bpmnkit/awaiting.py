"""Running the application's code away from its step's thread: on an event loop, or against a time limit.

The step's thread waits, and meanwhile does for that code whatever must happen on the thread that commits.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from time import monotonic
from types import CoroutineType
from typing import Any, TypeVar

from bpmnkit.errors import ExecutionError, HandlerTimeout

T = TypeVar("T")

home: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("home", default=None)
"""The loop that the current call or executor came from, which is free to run coroutines for it."""
depth: ContextVar[int] = ContextVar("depth", default=0)
"""How many steps are waiting for the current code."""

_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


class Visit:
    """One call that runs elsewhere."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds
        self._deadline = None if seconds is None else monotonic() + seconds
        self._errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._asking = threading.Lock()
        self._over = False
        self.timed_out = False
        self.pinned = False  # it has the step's connection, so the step cannot go on without it

    def call(self, function: Callable[[], Any]) -> Any:
        """Run it on a thread of its own, and then the coroutine if it returns one."""
        blocks_home = running_loop() is not None
        return self.finish(self._wait(on_thread(partial(_away, function, blocks_home)), lambda: None))

    def finish(self, result: Any) -> Any:
        """What a function returned or, if that is a coroutine, what the coroutine returns."""
        if type(result) is CoroutineType:
            outcome: Future[Any] = Future()
            task = asyncio.run_coroutine_threadsafe(_report(result, outcome), _free_loop())
            result = self._wait(outcome, task.cancel)
        self._end()
        return result

    def ask(self, errand: Callable[[], T]) -> Future[T]:
        """Have the step's thread do this."""
        answer: Future[T] = Future()
        with self._asking:
            self.check()
            self._errands.put(partial(fulfil, answer, lambda: self.check() or errand()))  # type: ignore[func-returns-value]
        return answer

    def check(self) -> None:
        if self._over:
            raise ExecutionError("this call is over, and its step has gone on without it")

    def _wait(self, outcome: Future[T], cancel: Callable[[], object]) -> T:
        outcome.add_done_callback(lambda _: self._errands.put(None))
        try:
            self._serve()
            return outcome.result()
        except BaseException:
            self._end()
            cancel()
            if self.pinned:
                outcome.exception()
            raise

    def _serve(self) -> None:
        try:
            while errand := self._errands.get(timeout=self._deadline and max(self._deadline - monotonic(), 0)):
                errand()
        except Empty:
            self.timed_out = True
            raise HandlerTimeout(f"it took longer than its timeout of {self._seconds:g} s") from None

    def _end(self) -> None:
        with self._asking:
            self._over = True
        while not self._errands.empty():
            if errand := self._errands.get():
                errand()  # which now refuses


def resolve(result: Any) -> Any:
    """`Visit.finish`, for code that asks nothing of its step."""
    return Visit().finish(result) if type(result) is CoroutineType else result


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def on_thread(function: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    arguments = (fulfil, outcome, function)
    threading.Thread(target=copy_context().run, args=arguments, name="bpmnkit-call", daemon=True).start()
    return outcome


def fulfil(outcome: Future[T], function: Callable[[], T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)


def _away(function: Callable[[], T], blocks_home: bool) -> T:
    depth.set(depth.get() + 1)
    if blocks_home:
        home.set(None)
    return function()


async def _report(coroutine: Coroutine[Any, Any, T], outcome: Future[T]) -> None:
    depth.set(depth.get() + 1)
    home.set(None)  # a synchronous call from the coroutine blocks this loop
    try:
        outcome.set_result(await coroutine)
    except asyncio.CancelledError:  # which must not look to the step's caller like its own cancellation
        outcome.set_exception(RuntimeError("the coroutine was cancelled"))
    except BaseException as error:  # `sys.exit` in a task would stop the loop
        outcome.set_exception(error)


def _free_loop() -> asyncio.AbstractEventLoop:
    """Home, or else a shared loop. A coroutine that calls the engine blocks its own, so each depth has one."""
    loop = home.get()
    if loop is not None and loop.is_running() and loop is not running_loop():
        return loop
    with _starting:
        if depth.get() not in _loops:
            loop = _loops[depth.get()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="bpmnkit-loop", daemon=True).start()
        return _loops[depth.get()]


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    _loops.clear()  # their threads stayed behind


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
