"""Ten minutes of steady work on one worker, in a store that only grows. Neither rate nor memory may drift.

A machine's own speed drifts over minutes too, so now and then the same work is timed on a new SQLite store.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import build, drain, megabytes, worker
from bpmnkit import Engine
from tests.bpmn import model

BATCH = 2000
CONTROL_EVERY = 5


def run(url: str, scale: float) -> Iterator[Figure]:
    rates, sizes, controls = [], [], []
    with build(url) as engine, worker(url) as process:
        engine.deploy(model(workloads.MODELS["jobs"]))
        end = time.monotonic() + 600 * scale
        while time.monotonic() < end:
            if len(rates) % CONTROL_EVERY == 0:
                controls.append(on_a_new_store())
            rates.append(5 * BATCH / seconds(lambda: one_batch(engine)))
            sizes.append(megabytes(process))
        check(engine.instances.count(status="completed") == len(rates) * BATCH, "instances are missing")
    yield Figure("jobs that were run", 5 * BATCH * len(rates), "jobs")
    yield Figure("rate in the first fifth", fifths(rates)[0], "jobs/s")
    yield Figure("rate in the last fifth, to that", drift(rates), "x", at_least=0.9)
    yield Figure("the same for new stores, which is the machine's own drift", drift(controls), "x")
    yield Figure("the worker's memory at the end", sizes[-1], "MB", at_most=150)
    yield Figure("to its memory after the first fifth", sizes[-1] / sizes[len(sizes) // 5], "x", at_most=1.1)


def one_batch(engine: Engine) -> None:
    engine.start_many("main", [{"n": 0}] * BATCH)
    drain(engine)


def on_a_new_store() -> float:
    with tempfile.TemporaryDirectory() as folder:
        return workloads.rate("bulk", BATCH // 2, f"sqlite:///{folder}/control.db")


def fifths(values: list[float]) -> tuple[float, float]:
    """The medians of the first and of the last."""
    fifth = max(len(values) // 5, 1)
    return statistics.median(values[:fifth]), statistics.median(values[-fifth:])


def drift(values: list[float]) -> float:
    first, last = fifths(values)
    return last / first
