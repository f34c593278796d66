"""`engine.aio`: each call runs the synchronous engine on a thread, so that there is one copy of the logic."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, wraps
from typing import Any, TypeVar

from bpmnkit import awaiting

T = TypeVar("T")

THREADS = 64
_IMMEDIATE = frozenset({"complete_soon", "executor", "fetch_soon", "now", "watch"})  # there is nothing to wait for


class Awaiting:
    """Stands for an engine or one of its services, with methods that can be awaited."""

    def __init__(self, target: Callable[[], Any], run: Callable[..., Awaitable[Any]], shape: Any) -> None:
        """`target` gives the object to call, once on a thread; `shape` is one like it, for looking at."""
        self._target = target
        self._run = run
        self._shape = shape

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._shape) if not name.startswith("_")]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._shape, name)
        if name in vars(self._shape) and not callable(member):
            member = Awaiting(lambda: getattr(self._target(), name), self._run, member)
        elif inspect.ismethod(member) and name not in _IMMEDIATE:
            member = wraps(member)(self._method(name))
        setattr(self, name, member)
        return member

    def _method(self, name: str) -> Callable[..., Awaitable[Any]]:
        async def method(*arguments: Any, **keywords: Any) -> Any:
            return await self._run(lambda: getattr(self._target(), name)(*arguments, **keywords), "wait" in keywords)

        return method


class AwaitingEngine(Awaiting):
    def __init__(self, engine: Any) -> None:
        super().__init__(lambda: engine, partial(_run, joined=engine._store.joined), engine)

    def within(self, transaction: Any) -> Awaiting:
        engine = self._shape
        # Both of SQLAlchemy's async classes wrap a synchronous one.
        inner = getattr(transaction, "sync_session", None) or getattr(transaction, "sync_connection", None)
        if inner is None:
            return Awaiting(partial(engine.within, transaction), partial(_run, joined=True), engine)
        return Awaiting(partial(engine.within, inner), _run_bridged, engine)


async def _run(call: Callable[[], T], slow: bool, joined: bool) -> T:
    context = copy_context()
    context.run(awaiting.home.set, asyncio.get_running_loop())
    # In a full pool, a call that holds a transaction or that a handler waits for could be behind those it holds up.
    alone = slow or joined or awaiting.depth.get()
    future = context.run(awaiting.on_thread, call) if alone else _pool(os.getpid()).submit(context.run, call)
    outcome = asyncio.wrap_future(future)
    try:
        return await (asyncio.shield(outcome) if joined else outcome)
    except asyncio.CancelledError:
        if joined:  # the caller must not roll back under a thread that still uses the connection
            await asyncio.gather(outcome, return_exceptions=True)
        raise


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not cross a fork. asyncio's own is small, and handlers need it."""
    return ThreadPoolExecutor(THREADS, "bpmnkit-aio")


async def _run_bridged(call: Callable[[], T], slow: bool) -> T:
    return await _run(partial(_bridge, call, asyncio.get_running_loop()), slow, joined=True)


def _bridge(call: Callable[[], T], loop: asyncio.AbstractEventLoop) -> T:
    """Run the step here, and each of its statements on the loop that owns the async connection.

    SQLAlchemy's own `run_sync` would put the whole step on the loop, and so block it with every handler.
    """
    from greenlet import getcurrent, greenlet

    step: Any = greenlet(call)
    step.gr_context, step.__sqlalchemy_greenlet_provider__ = getcurrent().gr_context, True
    result = step.switch()
    while not step.dead:
        try:
            value = asyncio.run_coroutine_threadsafe(_awaited(result), loop).result()
        except BaseException as error:
            result = step.throw(error)
        else:
            result = step.switch(value)
    return result  # type: ignore[no-any-return]


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable
