"""Ten minutes of steady work on one worker, in a store that only grows. Neither rate nor memory may drift."""

import statistics
import time
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import build, drain, megabytes, worker
from bpmnkit import Engine
from tests.bpmn import model

BATCH = 2000


def run(url: str, scale: float) -> Iterator[Figure]:
    rates, sizes = [], []
    with build(url) as engine, worker(url) as process:
        engine.deploy(model(workloads.MODELS["jobs"]))
        end = time.monotonic() + 600 * scale
        while time.monotonic() < end:
            rates.append(5 * BATCH / seconds(lambda: one_batch(engine)))
            sizes.append(megabytes(process))
        check(engine.instances.count(status="completed") == len(rates) * BATCH, "instances are missing")
    fifth = max(len(rates) // 5, 1)
    first, last = statistics.median(rates[:fifth]), statistics.median(rates[-fifth:])
    yield Figure("jobs that were run", 5 * BATCH * len(rates), "jobs")
    yield Figure("rate in the first fifth", first, "jobs/s")
    yield Figure("rate in the last fifth, to that", last / first, "x", at_least=0.9)
    yield Figure("the worker's memory at the end", sizes[-1], "MB", at_most=150)
    yield Figure("to its memory after the first fifth", sizes[-1] / sizes[fifth - 1], "x", at_most=1.1)


def one_batch(engine: Engine) -> None:
    engine.start_many("main", [{"n": 0}] * BATCH)
    drain(engine)
