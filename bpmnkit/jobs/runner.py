"""Running one held job up to its commit, on whichever thread picked it up."""

from contextlib import ExitStack, suppress
from functools import partial
from time import monotonic

from bpmnkit.errors import StoreError
from bpmnkit.jobs.attempts import attempt
from bpmnkit.jobs.failures import fail
from bpmnkit.jobs.leases import Held
from bpmnkit.jobs.throttle import Busy
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance, Snapshot
from bpmnkit.runtime.step import Stale

TURN_SECONDS = 0.25  # the longest that a replay waits for its turn


def run(store: Store, held: Held, suspensions: frozenset[str]) -> None:
    """Leaves `held.work` ready for a group commit, or `stored`, or None if the job must go back to the queue.

    It raises only if the store fails, and the job then goes back too, with no attempt counted.
    """
    began, held.heirs = monotonic(), ()
    try:
        if began > held.safe_until:
            held.work = None
        elif held.error is None:
            _try(store, held, suspensions)
        if held.error is not None:
            _fail(store, held, held.error)
    except Busy as busy:
        held.work, held.busy = None, busy.throttle
    except BaseException:
        held.work = None
        raise
    finally:
        held.seconds = monotonic() - began


def _try(store: Store, held: Held, suspensions: frozenset[str]) -> None:
    try:
        if not store.observers:
            _attempt(store, held, suspensions)
            return
        with ExitStack() as stack:
            for observer in store.observers:
                stack.enter_context(observer.running(held.job))
            _attempt(store, held, suspensions)
    except (StoreError, Busy, KeyboardInterrupt):
        raise
    except BaseException as error:  # a handler's `sys.exit` must not take the worker's thread with it
        if (
            held.work
            and any(call._used_connection for call in held.work.calls)
            and store.db.pool.is_outage(error.__cause__)
        ):
            raise StoreError(f"a handler lost the store: {type(error.__cause__).__name__}") from error
        held.error = error


def _attempt(store: Store, held: Held, suspensions: frozenset[str]) -> None:
    if held.work is None:
        held.work = Work(store)
        try:
            _first_attempt(held.work, held, suspensions)
            return
        except Stale:
            pass
    _replay(held.work, held, suspensions)


def _first_attempt(work: Work, held: Held, suspensions: frozenset[str]) -> None:
    work.store.prepare(work, lambda work: attempt(work, held.job, held.row, suspensions))
    if work.transaction is not None:  # the handler's own writes are in it, so it cannot wait for a group
        work.store.commit((work,))
        held.stored = True
    else:
        held.heirs = _heirs(held.job, work)
        work.shed()


def _replay(lost: Work, held: Held, suspensions: frozenset[str]) -> None:
    """Steps of one family that lost to each other would only race again, so they take turns, and commit alone."""

    def again(work: Work) -> None:
        held.work = work
        attempt(work, held.job, None, suspensions)

    store, family = lost.store, next(iter(lost.versions), held.job.id)
    for observer in store.observers:
        observer.conflict()
    # The one whose turn it is may be in a slow handler, or need the lock of this one's transaction.
    has_turn = store.locks.acquire(family, patience=0 if lost.transaction else TURN_SECONDS)
    try:
        store.finish(lost.again(), again)
    finally:
        if has_turn:
            store.locks.release(family)
    held.stored = True


def _heirs(done: JobRow, work: Work) -> list[tuple[JobRow, str, Snapshot]]:
    """The step's new jobs that this worker could run next."""
    return [
        (job, instance.definition.process.id, work.saved[instance.id])
        for job in _most_urgent(work.jobs)
        if job.status == "ready"
        and not job.queue
        and (instance := work.instances.get(job.instance_id or ""))
        and (not job.exclusive or instance.read is None or _keeps_turn(done, job, instance, work.at))
    ]


def _most_urgent(jobs: list[JobRow]) -> list[JobRow]:
    if len(jobs) < 2:
        return jobs
    top = max((job.priority for job in jobs if job.status == "ready" and not job.queue), default=None)
    return [job for job in jobs if job.priority == top]


def _keeps_turn(done: JobRow, job: JobRow, instance: Instance, now: int) -> bool:
    """Only the holder of an instance's exclusive job may keep it, and never past one of its timers."""
    if not done.exclusive or done.instance_id != job.instance_id:
        return False
    for execution in instance.root.walk():
        for wait in execution.waits:
            if wait.due is not None and wait.due <= now and wait.id != job.id:
                return False
    return True


def _fail(store: Store, held: Held, error: BaseException) -> None:
    held.work, record = Work(store), partial(fail, job=held.job, error=error)
    if not held.lost_race:
        with suppress(Stale):
            store.prepare(held.work, record)
            return
    store.finish(held.work.again(), record)
    held.stored = True
