"""`bpmnkit worker`: an executor as a process, or as several under one supervisor."""

import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

import typer

from bpmnkit.cli.common import load_app, plain
from bpmnkit.errors import InvalidInput

log = logging.getLogger("bpmnkit.worker")

RESTART_SECONDS = 1.0
_ANY = 2**63 - 1


def command(
    app: Annotated[str, typer.Argument(metavar="MODULE:ENGINE", help="Your engine, or a function that makes it.")],
    processes: Annotated[int, typer.Option(min=1, help="How many operating system processes.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, help="Jobs at once in each.")] = 8,
    lease: Annotated[
        float, typer.Option(min=0.05, max=86400, help="Seconds until a dead worker's jobs are free.")
    ] = 30,
    only: Annotated[list[str] | None, typer.Option(metavar="PROCESS", help="Only this process. Repeatable.")] = None,
    min_priority: Annotated[int | None, typer.Option(help="Only jobs of at least this priority.")] = None,
    max_priority: Annotated[int | None, typer.Option(help="Only jobs of at most this priority.")] = None,
) -> None:
    """Run jobs until SIGTERM or Ctrl-C, which lets running jobs finish and hands back the rest."""
    options = {
        "concurrency": concurrency,
        "lease": timedelta(seconds=lease),
        "processes": only or None,
        "priorities": _priorities(min_priority, max_priority),
    }
    if processes == 1:
        _work(app, options)
    else:
        load_app(app).close()  # a mistake is reported once, here
        _supervise(partial(_work, app, options), processes)


def _priorities(least: int | None, most: int | None) -> range | None:
    if least is None and most is None:
        return None
    if priorities := range(-_ANY if least is None else least, _ANY if most is None else most + 1):
        return priorities
    raise InvalidInput("--min-priority is above --max-priority, so no job would ever run")


def _work(app: str, options: dict[str, Any]) -> None:
    with load_app(app) as engine:
        stopping = prepare_process()
        if parent := multiprocessing.parent_process():  # never outlive the supervisor
            threading.Thread(target=lambda: parent.join() or stopping.set(), daemon=True).start()  # type: ignore[func-returns-value]
        if engine.in_memory:
            log.warning("this engine lives in memory, so no other process can give it work")
        with engine.executor(**options) as executor:
            log.info("working, with up to %d jobs at once", options["concurrency"])
            stopping.wait()
            executor.stop(wait=False)
            log.info("stopping once the running jobs have finished")


def _supervise(work: Callable[[], None], count: int) -> None:
    stopping, context = prepare_process(), multiprocessing.get_context("spawn")
    children: list[Any] = []
    while not stopping.is_set():
        for child in [child for child in children if not child.is_alive()]:
            log.warning("worker %d ended with code %d; starting another", child.pid, child.exitcode)
            children.remove(child)
        while len(children) < count:
            children.append(context.Process(target=work))
            children[-1].start()
        stopping.wait(RESTART_SECONDS)
    for child in children:
        child.terminate()
    for child in children:
        child.join()


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def prepare_process() -> threading.Event:
    """Set up logging unless the application has, and return what a signal sets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)sZ %(levelname)s [%(process)d] %(message)s", "%Y-%m-%dT%H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    stopping = threading.Event()

    def stop(number: int, _: object) -> None:
        stopping.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    return stopping
