"""Limiting how many calls of one handler run at once in this process, without tying up the executor's threads."""

import threading
from typing import Any

from bpmnkit.checks import check_count
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.registry import HandlerFunction

PATIENCE_SECONDS = 0.025  # a quick handler frees a slot in this time, which is cheaper than giving the job back

executor_thread = threading.local()


class Throttle:
    def __init__(self, function: HandlerFunction, concurrency: int) -> None:
        self._function = function
        self._slots = threading.Semaphore(concurrency)

    def __call__(self, ctx: Context) -> Any:
        # A job can go back to the queue only while its step has called nothing else. Other callers wait.
        may_yield = getattr(executor_thread, "yields", False) and len(ctx._step.calls) <= 1 and ctx._step.job_id  # type: ignore[attr-defined]
        if not self._slots.acquire(timeout=PATIENCE_SECONDS if may_yield else None):
            raise Busy(self)
        try:
            return self._function(ctx)
        finally:
            self._slots.release()

    def is_full(self) -> bool:
        if self._slots.acquire(blocking=False):
            self._slots.release()
            return False
        return True


class Busy(BaseException):
    """Takes a job back to the queue, past every error event, with no attempt counted."""

    def __init__(self, throttle: Throttle) -> None:
        self.throttle = throttle


def limited(function: HandlerFunction, concurrency: int) -> HandlerFunction:
    check_count("concurrency", concurrency, minimum=1)
    return Throttle(function, concurrency)
