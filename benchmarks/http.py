"""External tasks over HTTP, against an empty endpoint of the same server, with and without idle long polls.

The server is a process of its own, set up as `bpmnkit serve` does it. The client writes HTTP by hand, since a
library would cost more than the server does. The empty endpoints are ordinary FastAPI routes: one checks the API
key, as every route of ours does, and one does not.

A figure is the median of many short pairs of runs. Each run of a pair goes first in turn, so drift favours neither.
"""

import asyncio
import multiprocessing
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from statistics import median
from time import perf_counter
from typing import Any

from fastapi import APIRouter, Response
from msgspec import json

from benchmarks.figures import Figure, check
from bpmnkit import Engine
from bpmnkit.server import create_app, hosting
from bpmnkit.server.routing import OperatorRoute
from tests.bpmn import line, model

WORKERS, POLLS, PAIRS = 4, 200, 10
BATCH, SMALL_BATCH = 64, 16  # a worker completes the tasks of a batch at once, as the JavaScript client does
_TASKS = "/engine-rest/external-task"
_MODEL = model(line('<serviceTask id="ship" camunda:type="external" camunda:topic="ship"/>'))
_COMPLETION = {"workerId": "w", "variables": {"parcel": {"type": "Integer", "value": 7}}}

Post = Callable[[str, Any], Awaitable[bytes]]
Rate = Callable[[], Awaitable[float]]


def _serve(url: str, parent: Connection) -> None:
    async def empty() -> Response:
        return Response(status_code=204)

    with Engine(url) as engine, engine.executor():
        app = create_app(engine)
        router = APIRouter(route_class=OperatorRoute)
        router.post("/empty")(empty)
        app.include_router(router)
        app.post("/open")(empty)
        routes = app.router.routes
        routes[:] = routes[-1], routes[-2], *routes[:-2]  # so that they pay for no other route
        hosting.spare_the_collector()
        with hosting.running(app) as address:
            parent.send(int(address.rpartition(":")[2]))
            parent.recv()


@contextmanager
def _server(url: str) -> Iterator[int]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(url, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


class _Load:
    def __init__(self, engine: Engine, port: int, count: int, batch: int) -> None:
        self._engine, self._port, self._count, self._batch = engine, port, count, batch
        key = engine.credentials.create_key("benchmark").secret
        self._headers = f"Host: localhost\r\nX-API-Key: {key}\r\nContent-Type: application/json\r\n"

    @asynccontextmanager
    async def _connections(self, count: int) -> AsyncIterator[list[Post]]:
        streams = [await asyncio.open_connection("127.0.0.1", self._port) for _ in range(count)]
        try:
            yield [self._poster(*pair) for pair in streams]
        finally:
            for _, writer in streams:
                writer.close()

    def _poster(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Post:
        async def post(path: str, value: Any) -> bytes:
            body = json.encode(value)
            writer.write(f"POST {path} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            head = await reader.readuntil(b"\r\n\r\n")
            check(head.startswith(b"HTTP/1.1 20"), f"{path} answered {head[:12]!r}")
            return await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0] or 0))

        return post

    async def _rate(self, worker: Callable[[list[Post]], Awaitable[int]]) -> float:
        async with self._connections(WORKERS * self._batch) as posts:
            await posts[0]("/empty", None)  # as on a busy server, the key has been looked up lately
            began = perf_counter()
            done = await asyncio.gather(*(worker(posts[n::WORKERS]) for n in range(WORKERS)))
            return sum(done) / (perf_counter() - began)

    async def empty_rate(self, path: str = "/empty") -> float:
        async def worker(posts: list[Post]) -> int:
            for _ in range(batches := 3 * self._count // (WORKERS * self._batch) + 1):
                await asyncio.gather(*(post(path, _COMPLETION) for post in posts))
            return batches * self._batch

        return await self._rate(worker)

    async def task_rate(self) -> float:
        async def worker(posts: list[Post]) -> int:
            done = 0
            while tasks := json.decode(await posts[0](f"{_TASKS}/fetchAndLock", _fetch("ship", self._batch))):
                paths = [f"{_TASKS}/{task['id']}/complete" for task in tasks]
                await asyncio.gather(*(post(path, _COMPLETION) for post, path in zip(posts, paths, strict=False)))
                done += len(tasks)
            return done

        started = self._engine.start_many("main", [{"order": n, "to": "Oslo"} for n in range(self._count)])
        rate = await self._rate(worker)
        check(self._engine.instances.count(status="active") == 0, "every instance has ended")
        check(self._engine.instances.variables(started[-1].id)["parcel"] == 7, "the worker's variable is stored")
        return rate

    async def beside_idle_polls(self, count: int, measure: Rate) -> float:
        """Each poll is on a topic of its own, which costs the most. With none, the pauses are the same."""
        async with self._connections(count) as posts:
            polls = [
                asyncio.ensure_future(post(f"{_TASKS}/fetchAndLock", _fetch(f"idle{n}", 1, 600_000)))
                for n, post in enumerate(posts)
            ]
            await asyncio.sleep(0.8)  # for their first fetches, after which they are idle
            rate = await measure()
            check(all(poll.cancel() for poll in polls), "the long polls are still waiting")
        await asyncio.sleep(0.1)
        return rate


def _fetch(topic: str, count: int, wait: int = 0) -> dict[str, Any]:
    topics = [{"topicName": topic, "lockDuration": 600_000}]
    return {"workerId": "w", "maxTasks": count, "asyncResponseTimeout": wait, "topics": topics}


async def _pairs(one: Rate, other: Rate) -> list[tuple[float, float]]:
    pairs = []
    for _ in range(PAIRS // 2):
        first, second, third, fourth = await one(), await other(), await other(), await one()
        pairs += [(first, second), (fourth, third)]
    return pairs


def _ratio(name: str, pairs: list[tuple[float, float]], at_least: float | None) -> Figure:
    return Figure(name, median(one / other for one, other in pairs), "x", at_least=at_least)


def run(url: str, scale: float) -> Iterator[Figure]:
    third = 1 / 3 if url.startswith("sqlite") else None
    with Engine(url) as engine, _server(url) as port:
        engine.deploy(_MODEL)
        count = max(int(2000 * scale), WORKERS * BATCH)
        load, small = _Load(engine, port, count, BATCH), _Load(engine, port, count, SMALL_BATCH)
        pairs = asyncio.run(_pairs(load.task_rate, load.empty_rate))
        yield Figure("empty endpoint", median(empty for _, empty in pairs), "requests/s")
        yield Figure("external tasks fetched and completed", median(tasks for tasks, _ in pairs), "tasks/s")
        yield _ratio(f"in batches of {BATCH}, to the empty endpoint", pairs, third)
        pairs = asyncio.run(_pairs(small.task_rate, small.empty_rate))
        yield _ratio(f"in batches of {SMALL_BATCH}, to the empty endpoint", pairs, third)
        pairs = asyncio.run(_pairs(load.task_rate, partial(load.empty_rate, "/open")))
        yield _ratio(f"in batches of {BATCH}, to an empty endpoint that asks for no key", pairs, third)
        long = _Load(engine, port, 4 * count, BATCH)  # a small difference needs longer runs to stand out from noise
        for name, measure in (("empty endpoint", long.empty_rate), ("external tasks", long.task_rate)):
            crowded, alone = (partial(long.beside_idle_polls, polls, measure) for polls in (POLLS, 0))
            pairs = asyncio.run(_pairs(crowded, alone))
            yield _ratio(f"{name} with {POLLS} idle long polls, to without", pairs, 0.9)
