"""What each feature and each interface costs, and that it costs the same for ten times the work or in a full store."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Iterator
from statistics import mean

import sqlalchemy as sa

from benchmarks import cases
from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import ROOT, application_database, build
from bpmnkit import Engine


def run(url: str, scale: float) -> Iterator[Figure]:
    count = max(int(500 * scale), 10)
    with build(url) as engine:
        for name, case in cases.CASES.items():
            each(case, engine, 5)
            # The same work on both sides. A single small run has either no full garbage collection, or one that
            # doubles its time.
            small = mean(each(case, engine, count) for _ in range(10))
            large = each(case, engine, 10 * count)
            yield Figure(f"{name}: each of {10 * count:,}", 1e6 * large, "µs")
            yield Figure(f"{name}: to each of {count:,}", large / small, "x", at_most=1.5)
        yield from interfaces(engine, url, 4 * count)
        yield from start_up(url)
        yield from among_many_waits(engine, count, int(5000 * scale))


def each(case: Callable[[Engine, int], cases.Case], engine: Engine, count: int) -> float:
    (elapsed,) = map(seconds, case(engine, count))
    return elapsed / count


def interfaces(engine: Engine, url: str, count: int) -> Iterator[Figure]:
    """The same start, with a commit of its own. The `http` suite has the rest."""

    async def awaiting(tasks: int) -> None:
        async def starts() -> None:
            for _ in range(count // tasks):
                await engine.aio.start("idle")

        await asyncio.gather(*(starts() for _ in range(tasks)))

    def within(database: sa.Engine) -> None:
        for _ in range(count):
            with database.begin() as connection:
                engine.within(connection).start("idle")

    cases.deploy(engine, cases.RECEIVE, id="idle")
    ways = {
        "Python": lambda: [engine.start("idle") for _ in range(count)],
        "aio": lambda: asyncio.run(awaiting(1)),
        "aio, 10 at once": lambda: asyncio.run(awaiting(10)),
        "within": lambda: within(application_database(url)),
    }
    for name, way in ways.items():
        yield Figure(f"start through {name}", 1e6 * seconds(way) / count, "µs")
    check(engine.instances.count(process="idle") > (len(ways) - 1) * count, "starts are missing")


def start_up(url: str) -> Iterator[Figure]:
    commands = {
        "python alone": (("-c", "pass"), None),
        "import bpmnkit": (("-c", "import bpmnkit"), None),
        "an engine on an existing store": (("-c", f"import bpmnkit; bpmnkit.Engine({url!r})"), None),
        "bpmnkit start": (("-m", "bpmnkit", "start", "idle", "--db", url), None),
        "bpmnkit check": (("-m", "bpmnkit", "check", "samples/expense/expense.bpmn"), 300),
    }
    for name, (arguments, limit) in commands.items():
        yield Figure(f"{name}, as a process", 1000 * min(process(*arguments) for _ in range(5)), "ms", at_most=limit)


def process(*arguments: str) -> float:
    return seconds(lambda: subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, check=True))


def among_many_waits(engine: Engine, count: int, batch: int) -> Iterator[Figure]:
    """Half of the others wait for the same message, and half for another signal."""

    def costs() -> dict[str, float]:
        return {name: min(each(case, engine, count) for _ in range(3)) for name, case in cases.CORRELATING.items()}

    alone = costs()
    cases.deploy(engine, cases.CATCH, id="listening")
    for number in range(100):
        keys = [f"other-{number}-{n}" for n in range(batch)]
        engine.start_many("idle", [{"order": key} for key in keys], business_keys=keys)
        engine.start_many("listening", [{"topic": "Other"}] * batch)
    for name, cost in costs().items():
        yield Figure(f"{name}: among {200 * batch:,} waits, to alone", cost / alone[name], "x", at_most=2)
