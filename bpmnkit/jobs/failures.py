"""What follows a failed attempt: another one later, or an incident."""

import logging
import random
import traceback
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from msgspec.structs import replace

from bpmnkit import runtime
from bpmnkit.checks import storable
from bpmnkit.clock import MICROSECOND
from bpmnkit.errors import (
    BpmnError,
    BpmnkitError,
    DoNotRetry,
    ExecutionError,
    InvalidInput,
    MissingHandler,
    NotFound,
    RetryAfter,
)
from bpmnkit.expressions.schedules import RetryPlan
from bpmnkit.jobs import logs, queue
from bpmnkit.jobs.attempts import WorkerLost, start_wait
from bpmnkit.persistence.instance_rows import add_history
from bpmnkit.persistence.sql import Update
from bpmnkit.persistence.tables.core import jobs
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Opened
from bpmnkit.values import Packed, encode

FIRST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(hours=1)
MESSAGE_CHARACTERS = 4_000
TRACEBACK_CHARACTERS = 50_000

_OUTCOME = ("payload", "status", "due_at", "retries", "failures", "error_type", "error", "traceback")
_FAIL = Update(
    jobs, "id", "token", *_OUTCOME, where=queue.HELD, guard=True, lease=sa.null(), lease_until=sa.null(), lapses=0
).waking()


def fail(work: Work, job: JobRow, error: BaseException) -> None:
    """Record that an attempt at a leased job raised this."""
    if work.recorded is not None and not queue.still_held(work.db, [job]):
        return
    cause = error.__cause__ or error if isinstance(error, ExecutionError) else error
    plan = work.store.read(lambda reading: _plan(reading, job))
    attempts = plan.attempts if plan and job.failures == 0 else job.retries
    retries = 0 if isinstance(cause, DoNotRetry | WorkerLost) else max(attempts - 1, 0)
    if isinstance(cause, RetryAfter):
        pause = cause.delay
    else:
        pause = plan.delay(job.failures + 1, work.now) if plan else back_off(job.failures + 1)
    # An uncaught BPMN error explains itself only together with where it was thrown.
    message = str(error) if isinstance(cause, BpmnError) else str(cause) or type(cause).__name__
    if job.kind == "timer" and job.failures == 0:
        with suppress(ExecutionError, NotFound):
            _continue_cycle(work, job)
            job = replace(job, payload=None)
    record(work, job, retries, pause, type(cause).__name__, message, "".join(traceback.format_exception(cause)))


def _continue_cycle(work: Work, job: JobRow) -> None:
    """A firing that failed keeps its job, and the rest of its cycle gets another."""
    definition = work.definition(job.definition_id)
    if job.instance_id is not None:
        if found := work.find(work.instance(job.instance_id), job.segment, job.id):
            runtime.continue_cycle(work, found[0], found[0].instance.definition, found[1])
    elif following := runtime.continue_cycle(work, None, definition, start_wait(job)):
        work.opened[following.id] = Opened(following, definition, None, None)


def back_off(failures: int) -> timedelta:
    """Four times longer each time, and spread out, so that jobs which failed together do not return together."""
    return min(FIRST_PAUSE * 4 ** min(failures - 1, 10), LONGEST_PAUSE) * random.uniform(0.5, 1.5)


def record(
    work: Work, job: JobRow, retries: int, pause: timedelta, error_type: str, message: str, details: str | None
) -> None:
    message = storable(message[:MESSAGE_CHARACTERS])
    details = details and storable(details[-TRACEBACK_CHARACTERS:])
    # An incident has no due time, so the column holds when it was raised.
    status, due_at = ("scheduled", work.at + pause // MICROSECOND) if retries else ("failed", work.at)
    work.add(
        _FAIL, job.id, job.lease, job.payload, status, due_at, retries, job.failures + 1, error_type, message, details
    )
    if job.instance_id and work.settings.history:
        facts = {
            "job_id": job.id,
            "attempt": job.failures + 1,
            "retries": retries,
            "message": message,
            "traceback": details,
        }
        value = Packed(encode("failure", facts, work.settings.limits))
        add_history(work, job.instance_id, [("failed", job.element_id, None, error_type, value)])
    work.after_commit.append(lambda: _report(work, job, retries, error_type, message))


def _report(work: Work, job: JobRow, retries: int, error_type: str, message: str) -> None:
    for observer in work.store.observers:
        observer.failed(job, error_type, incident=not retries)
    business_key = None
    with suppress(BpmnkitError):
        business_key = work.read_instance(job.instance_id).business_key if job.instance_id else None
    # Any other exception's message may quote variables.
    cause = f"{error_type} ({message})" if error_type == MissingHandler.__name__ else error_type
    outcome = f"attempts left: {retries}" if retries else "it is now an incident"
    logs.about(job, business_key, logging.WARNING if retries else logging.ERROR, f"failed with {cause}; {outcome}")


def _plan(work: Work, job: JobRow) -> RetryPlan | None:
    """The model's retry cycle. One that cannot be evaluated leaves the default, as the failure must be recorded."""
    try:
        if job.kind in work.store.runners:
            return None
        if job.instance_id is None:
            return runtime.retry_plan(work, None, work.definition(job.definition_id), start_wait(job))
        found = work.find(work.instance(job.instance_id), job.segment, job.id)
        return runtime.retry_plan(work, found[0], found[0].instance.definition, found[1]) if found else None
    except (ExecutionError, InvalidInput, NotFound):
        return None
