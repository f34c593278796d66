"""How an executor behaves: latency, idling, slow handlers, priorities, a full store, memory. Needs Linux."""

import statistics
import threading
import time
from collections.abc import Iterator

from benchmarks import workloads
from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import build, cpu_seconds, drain, megabytes, wait_until, worker
from bpmnkit import Engine
from tests.bpmn import job, line, model, timer


def run(url: str, scale: float) -> Iterator[Figure]:
    with build(url) as engine:
        engine.deploy(
            model(workloads.MODELS["jobs"]),
            model(line(job("t", "stamp")), id="latency"),
            model(line(job("t", "stamp", 'camunda:jobPriority="10"')), id="urgent"),
            model(line(job("t", "inc")), id="backlog"),
            model(line(job("t", "nap")), id="naps"),
            model(line(job("t", "hang")), id="stuck"),
            model(line(f'<intermediateCatchEvent id="t">{timer("P30D")}</intermediateCatchEvent>'), id="waiting"),
        )
        empty = throughput(engine, scale)
        with engine.executor():
            yield Figure("commit to handler in one process, p99", latency(engine, scale), "ms", at_most=10)
        yield from another_process(engine, url, scale)
        yield concurrent_handlers(engine, scale)
        yield beside_a_slow_handler(engine, scale)
        yield overtaking(engine, scale)
        for _ in range(100):
            engine.start_many("waiting", [{"n": 0}] * int(10_000 * scale))
        name = f"throughput beside {engine.jobs.count(status='scheduled'):,} waiting timers, to an empty store's"
        yield Figure(name, throughput(engine, scale) / empty, "x", at_least=0.75)


def throughput(engine: Engine, scale: float) -> float:
    count = int(3000 * scale)
    rate = statistics.median(count / seconds(lambda: workloads.jobs(engine, count)) for _ in range(3))
    check(not engine.instances.count(process="main", status="active"), "instances are left")
    return rate


def latency(engine: Engine, scale: float) -> float:
    """From just before `start`, so the commit itself is counted too."""
    ids = []
    for _ in range(max(int(500 * scale), 20)):
        ids.append(engine.start("latency", {"sent": time.time()}).id)
        time.sleep(0.013)
    drain(engine, "latency")
    return (
        1000
        * statistics.quantiles((engine.instances.variables(id)["latency"] for id in ids), n=100, method="inclusive")[-1]
    )


def another_process(engine: Engine, url: str, scale: float) -> Iterator[Figure]:
    with worker(url) as process:
        engine.start("main", {"n": 0})
        drain(engine)
        target = None if url.startswith("sqlite") else 50  # SQLite cannot notify, so other processes poll
        yield Figure("commit to handler across processes, p99", latency(engine, scale), "ms", at_most=target)
        before = cpu_seconds(process)
        time.sleep(10)
        yield Figure("an idle worker's CPU", (cpu_seconds(process) - before) * 10, "%", at_most=1)
        sizes = []
        for _ in range(8):
            engine.start_many("main", [{"n": 0}] * int(5000 * scale))
            drain(engine)
            sizes.append(megabytes(process))
        yield Figure("a worker's memory", max(sizes), "MB", at_most=150)
        yield Figure("its growth over the last three quarters of the jobs", sizes[-1] / sizes[1], "x", at_most=1.1)


def concurrent_handlers(engine: Engine, scale: float) -> Figure:
    count = int(20_000 * scale)
    engine.handler("nap")(lambda ctx: time.sleep(0.05))
    last = engine.start_many("naps", [{}] * count)[-1]
    began = time.perf_counter()
    with engine.executor(concurrency=200):
        wait_until(lambda: engine.instances.get(last.id).status == "completed")
        drain(engine, "naps")
        share = count * 0.05 / 200 / (time.perf_counter() - began)
    return Figure("200 concurrent 50 ms handlers, of the ideal rate", 100 * share, "%", at_least=80)


def beside_a_slow_handler(engine: Engine, scale: float) -> Figure:
    entered = threading.Event()
    engine.handler("hang")(lambda ctx: entered.set() or time.sleep(10))
    with engine.executor():
        engine.start("stuck")
        entered.wait()
        return Figure("commit to handler beside a 10 s handler, p99", latency(engine, scale), "ms", at_most=10)


def overtaking(engine: Engine, scale: float) -> Figure:
    first, *_ = engine.start_many("backlog", [{"n": 0}] * int(50_000 * scale))
    with engine.executor():
        wait_until(lambda: engine.instances.get(first.id).status == "completed")
        sent = time.time()
        urgent = engine.start("urgent", {"sent": sent})
        drain(engine, "backlog")
        backlog = time.time() - sent
    waited = engine.instances.variables(urgent.id)["latency"]
    return Figure(
        f"an urgent job's wait ({1000 * waited:.0f} ms), of the backlog's time", 100 * waited / backlog, "%", at_most=10
    )
