"""The server-sent event stream of a caller's tasks."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from time import monotonic

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from bpmnkit import Actor, Engine, StoreError
from bpmnkit.server.auth import AnyCaller, identify
from bpmnkit.server.routing import Route, to_json
from bpmnkit.server.site import site_of
from bpmnkit.server.v1.task_views import work_item
from bpmnkit.server.waiting import Vigil
from bpmnkit.services.credentials import Principal
from bpmnkit.tasks.feed import Feed
from bpmnkit.tasks.records import Task

router = APIRouter(route_class=Route, tags=["Tasks"])

POLL_SECONDS = 1.0
QUIET_SECONDS = 15.0  # proxies close a connection that says nothing for long
STREAMS_PER_CALLER = 50
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


class EventStream(Response):
    media_type = "text/event-stream"


@router.get("/events", response_class=EventStream)
async def follow_tasks(request: Request, caller: AnyCaller) -> Response:
    """`work.snapshot`, then an event for each change to the tasks that the caller may see."""
    return _Following(request, caller)


class _Following(EventStream):
    """It lasts until the client leaves, the server stops, or the credential ends."""

    def __init__(self, request: Request, caller: Principal) -> None:
        super().__init__()
        self._request, self._caller, self._site = request, caller, site_of(request)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        engine, actor = self._site.engine, self._caller.actor
        with self._counted(), Vigil(self._request) as vigil:
            feed = await run_in_threadpool(engine.tasks.follow, actor)
            await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            if scope["method"] == "GET":
                async for text in self._texts(feed, vigil):
                    await send({"type": "http.response.body", "body": text, "more_body": True})
            await send({"type": "http.response.body"})

    @contextmanager
    def _counted(self) -> Iterator[None]:
        streams, name = self._site.streams, self._caller.identity
        if streams[name] >= STREAMS_PER_CALLER:
            raise HTTPException(429, f"one caller may have up to {STREAMS_PER_CALLER} event streams open")
        streams[name] += 1
        try:
            yield
        finally:
            streams[name] -= 1
            if not streams[name]:
                del streams[name]

    async def _texts(self, feed: Feed, vigil: Vigil) -> AsyncIterator[bytes]:
        engine, actor, spoke = self._site.engine, self._caller.actor, monotonic()
        yield await run_in_threadpool(_snapshot, engine, feed, actor)
        try:
            while await vigil.sleep(POLL_SECONDS):
                text = await run_in_threadpool(_changes, engine, feed, actor)
                if text or monotonic() - spoke > QUIET_SECONDS:
                    if await identify(self._request) != self._caller:
                        return
                    spoke = monotonic()
                    yield text or b":\n\n"
        except StoreError:  # the client connects again, and starts from a fresh snapshot
            return


def _snapshot(engine: Engine, feed: Feed, actor: Actor | None) -> bytes:
    return _event("work.snapshot", {"tasks": [work_item(engine, task, actor) for task in feed.snapshot]})


def _changes(engine: Engine, feed: Feed, actor: Actor | None) -> bytes:
    def brief(task: Task) -> dict[str, object]:
        return {name: value for name, value in work_item(engine, task, actor).items() if name != "variables"}

    return b"".join(
        _event(event.type, {"at": event.at, "task_id": event.task_id, "task": event.task and brief(event.task)})
        for event in feed.poll()
    )


def _event(type: str, data: dict[str, object]) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (type.encode(), to_json({"type": type, **data}))
