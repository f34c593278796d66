"""Running one held job up to its commit, on whichever thread picked it up."""

import logging
from functools import partial
from time import monotonic

from bpmnkit.errors import StoreError
from bpmnkit.jobs.attempts import attempt
from bpmnkit.jobs.failures import fail
from bpmnkit.jobs.leases import Held
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Stale

log = logging.getLogger("bpmnkit.jobs")


def run(store: Store, held: Held, suspensions: frozenset[str]) -> None:
    """Leaves `held.work` ready for a group commit, or `stored`, or None if the job must go back to the queue."""
    began = monotonic()
    if began > held.safe_until:
        held.work = None
        return
    try:
        try:
            if held.error is None:
                _attempt(store, held, suspensions)
                return
        except StoreError:
            raise
        except Exception as error:
            held.error = error
        _fail(store, held, held.error)
    except Exception as error:
        log.warning("job %s goes back to the queue with no attempt counted: %s", held.job.id, error)
        held.work = None
    finally:
        held.seconds = monotonic() - began


def _attempt(store: Store, held: Held, suspensions: frozenset[str]) -> None:
    job = held.job
    if held.work is None:
        held.work = work = Work(store)
        try:
            store.prepare(work, lambda work: attempt(work, job, held.row, suspensions))
            if work.transaction is not None:  # the handler's own writes are in it, so it cannot wait for a group
                store.commit((work,))
                held.stored = True
            return
        except Stale:
            pass
    # Steps of one family that lost to each other would only race again, so they take turns. Not for long,
    # and not while holding a transaction: the one whose turn it is may be in a slow handler, or need its lock.
    patience = 0 if held.work.transaction else 0.25
    with store.locks.hold(next(iter(held.work.versions), job.id), patience):
        store.finish(held.work.again(), partial(_replay, held=held, suspensions=suspensions))
    held.stored = True


def _replay(work: Work, held: Held, suspensions: frozenset[str]) -> None:
    held.work = work
    attempt(work, held.job, None, suspensions)


def _fail(store: Store, held: Held, error: Exception) -> None:
    held.work = Work(store)
    if held.lost_race:
        store.finish(held.work, lambda work: fail(work, held.job, error))
        held.stored = True
    else:
        store.prepare(held.work, lambda work: fail(work, held.job, error))
