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
    job = held.job
    if held.work is None:
        held.work = work = Work(store)
        try:
            store.prepare(work, lambda work: attempt(work, job, held.row, suspensions))
            if work.transaction is not None:  # the handler's own writes are in it, so it cannot wait for a group
                store.commit((work,))
                held.stored = True
            else:
                held.heirs = _heirs(job, work)
                work.shed()
            return
        except Stale:
            pass
    for observer in store.observers:
        observer.conflict()
    # Steps of one family that lost to each other would only race again, so they take turns. Not for long,
    # and not while holding a transaction: the one whose turn it is may be in a slow handler, or need its lock.
    family = next(iter(held.work.versions), job.id)
    has_turn = store.locks.acquire(family, patience=0 if held.work.transaction else 0.25)
    try:
        store.finish(held.work.again(), partial(_replay, held=held, suspensions=suspensions))
    finally:
        if has_turn:
            store.locks.release(family)
    held.stored = True


def _heirs(done: JobRow, work: Work) -> list[tuple[JobRow, str, Snapshot]]:
    return [
        (job, instance.definition.process.id, work.saved[instance.id])
        for job in work.jobs
        if job.status == "ready"
        and not job.queue
        and (instance := work.instances.get(job.instance_id or ""))
        and (not job.exclusive or instance.read is None or _keeps_turn(done, job, instance, work.at))
    ]


def _keeps_turn(done: JobRow, job: JobRow, instance: Instance, now: int) -> bool:
    """Only the holder of an instance's exclusive job may keep it, and never past one of its timers."""
    if not done.exclusive or done.instance_id != job.instance_id:
        return False
    for execution in instance.root.walk():
        for wait in execution.waits:
            if wait.due is not None and wait.due <= now and wait.id != job.id:
                return False
    return True


def _replay(work: Work, held: Held, suspensions: frozenset[str]) -> None:
    held.work = work
    attempt(work, held.job, None, suspensions)


def _fail(store: Store, held: Held, error: BaseException) -> None:
    held.work, record = Work(store), partial(fail, job=held.job, error=error)
    if not held.lost_race:
        with suppress(Stale):
            store.prepare(held.work, record)
            return
    store.finish(held.work.again(), record)
    held.stored = True
