"""Waiting within a request, without a thread, and no longer than its client or the server stays."""

import asyncio
import signal
from contextlib import suppress
from typing import Self
from weakref import WeakKeyDictionary

from fastapi import Request

_LOOK_SECONDS = 0.2


class Vigil:
    """Spans a long poll or an event stream. The request's body must have been read."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()
        self.abandoned = False

    def __enter__(self) -> Self:
        self._room = _room()
        self._room.enter(self)
        self._listener = self._loop.create_task(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.cancel()
        self._room.vigils.discard(self)

    @property
    def over(self) -> bool:
        return self.abandoned or self._room.closed

    def wake(self) -> None:
        """End the current or next `sleep`, from any thread."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._woken.set)

    async def sleep(self, seconds: float) -> bool:
        """Whether there is still someone to answer."""
        if not self.over:
            timer = self._loop.call_later(seconds, self._woken.set)
            await self._woken.wait()
            timer.cancel()
            self._woken.clear()
        return not self.over

    async def _listen(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self.abandoned = True
        self._woken.set()


class _Room:
    """The vigils of one event loop."""

    def __init__(self) -> None:
        self.vigils: set[Vigil] = set()
        self.closed = False
        self._looking = False

    def enter(self, vigil: Vigil) -> None:
        self.vigils.add(vigil)
        if not self._looking:
            self._look()

    def close(self) -> None:
        self.closed = True
        for vigil in self.vigils:
            vigil.wake()

    def _look(self) -> None:
        """ASGI tells of a shutdown only after all requests have ended, so ask the host's uvicorn, if that is it."""
        server = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
        if getattr(server, "should_exit", False):
            self.close()
        self._looking = bool(self.vigils)
        if self._looking:
            asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look)


_rooms: WeakKeyDictionary[asyncio.AbstractEventLoop, _Room] = WeakKeyDictionary()


def _room() -> _Room:
    return _rooms.setdefault(asyncio.get_running_loop(), _Room())


def release_all() -> None:
    """End the waits on this event loop, now and from now on."""
    _room().close()
