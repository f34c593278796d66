"""External tasks over HTTP, against an empty endpoint of the same server, with and without idle long polls.

The server is a process of its own, set up as `bpmnkit serve` does it. The client writes HTTP by hand, since a
library would cost more than the server does. The empty endpoint checks the API key, as every route does.
"""

import asyncio
import multiprocessing
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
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

WORKERS, POLLS, ROUNDS = 4, 200, 5
BATCH, SMALL_BATCH = 64, 16  # a worker completes the tasks of a batch at once, as the JavaScript client does
_TASKS = "/engine-rest/external-task"
_MODEL = model(line('<serviceTask id="ship" camunda:type="external" camunda:topic="ship"/>'))
_COMPLETION = {"workerId": "w", "variables": {"parcel": {"type": "Integer", "value": 7}}}

Post = Callable[[str, Any], Awaitable[bytes]]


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

    @asynccontextmanager
    async def idle_polls(self) -> AsyncIterator[None]:
        """Each on a topic of its own, which is what costs the most."""
        async with self._connections(POLLS) as posts:
            polls = [
                asyncio.ensure_future(post(f"{_TASKS}/fetchAndLock", _fetch(f"idle{n}", 1, 600_000)))
                for n, post in enumerate(posts)
            ]
            await asyncio.sleep(1)
            yield
            check(all(poll.cancel() for poll in polls), "the long polls are still waiting")
        await asyncio.sleep(0.2)

    async def round(self) -> tuple[float, ...]:
        alone = await self.empty_rate(), await self.task_rate()
        async with self.idle_polls():
            crowded = await self.empty_rate(), await self.task_rate()
        return *alone, *crowded, await self.empty_rate("/open")


def _fetch(topic: str, count: int, wait: int = 0) -> dict[str, Any]:
    topics = [{"topicName": topic, "lockDuration": 600_000}]
    return {"workerId": "w", "maxTasks": count, "asyncResponseTimeout": wait, "topics": topics}


def run(url: str, scale: float) -> Iterator[Figure]:
    with Engine(url) as engine, _server(url) as port:
        engine.deploy(_MODEL)
        count = max(int(4000 * scale), WORKERS * BATCH)
        load, small = _Load(engine, port, count, BATCH), _Load(engine, port, count, SMALL_BATCH)
        rounds = [asyncio.run(load.round()) for _ in range(ROUNDS)]
        small_ratio = median(asyncio.run(small.task_rate()) / asyncio.run(small.empty_rate()) for _ in range(3))

    def ratio(one: int, other: int) -> float:
        return median(rates[one] / rates[other] for rates in rounds)

    yield Figure("empty endpoint", median(rates[0] for rates in rounds), "requests/s")
    yield Figure("external tasks fetched and completed", median(rates[1] for rates in rounds), "tasks/s")
    target = 1 / 3 if url.startswith("sqlite") else None
    yield Figure(f"in batches of {BATCH}, to the empty endpoint", ratio(1, 0), "x", at_least=target)
    yield Figure(f"in batches of {SMALL_BATCH}, to the empty endpoint", small_ratio, "x")
    yield Figure(f"in batches of {BATCH}, to an empty endpoint that asks for no key", ratio(1, 4), "x")
    yield Figure(f"empty endpoint with {POLLS} idle long polls, to without", ratio(2, 0), "x", at_least=0.9)
    yield Figure(f"external tasks with {POLLS} idle long polls, to without", ratio(3, 1), "x", at_least=0.9)
