"""Worker processes for the benchmarks, and the application that they run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from benchmarks.workloads import inc
from bpmnkit import Engine

ROOT = Path(__file__).resolve().parent.parent


def build(url: str | None = None) -> Engine:
    engine = Engine(url or os.environ["BPMNKIT_DB"])
    engine.handler("inc")(inc)
    engine.handler("stamp")(lambda ctx: {"latency": time.time() - ctx["sent"]})
    return engine


def application_database(url: str) -> sa.Engine:
    """The same database, as an application reaches it for its own rows."""
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_pre_ping=True)


def spawn(app: str, url: str, *options: str, **environment: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "bpmnkit", "worker", app, *options]
    return subprocess.Popen(
        command, cwd=ROOT, env=os.environ | {"BPMNKIT_DB": url, **environment}, stderr=subprocess.DEVNULL
    )


@contextmanager
def worker(url: str, app: str = "benchmarks.workers:build") -> Iterator[subprocess.Popen]:
    with spawn(app, url) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition: Callable[[], object], patience: float = 600) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the work did not finish")
        time.sleep(0.01)


def drain(engine: Engine, process: str = "main") -> None:
    wait_until(lambda: not engine.instances.count(process=process, status="active"))


def cpu_seconds(process: subprocess.Popen) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
