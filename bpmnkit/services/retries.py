"""Giving failed jobs more attempts."""

from collections.abc import Iterable

import sqlalchemy as sa

from bpmnkit.persistence import listing
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.sql import Update
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import jobs
from bpmnkit.services.acts import Act, Progress, taking_turns

_BATCH = 1000
_j = jobs.c
_REVIVE = Update(jobs, "id", "retries", "due_at", status=word("scheduled")).waking()


def revive(store: Store, due: dict[str, int], retries: int, act: Act) -> int:
    """Schedule those of the jobs that are still incidents, each for its time, and count them."""
    select = sa.select(_j.id, _j.instance_id, _j.element_id, _j.status).where(listing.any_of(_j.id, due))
    with act.transaction(store) as (transaction, work):
        found = [job for job in transaction.select(select.order_by(_j.id).with_for_update()) if job.status == "failed"]
        for id, instance_id, element_id, _ in found:
            work.add(_REVIVE, id, retries, due[id])
            act.note(work, instance_id, element_id, job_id=id, retries=retries)
    return len(found)


def revive_all(
    store: Store, conditions: Iterable[Condition], retries: int, spread: int, act: Act, progress: Progress
) -> int:
    """Those that have failed by now, so that one which fails again meanwhile is not retried twice."""
    ids = sorted(id for (id,) in store.db.select(sa.select(_j.id).where(*conditions)))
    began, count = store.time(), 0
    for batch in listing.batched(enumerate(ids), _BATCH):
        with taking_turns(store.db):
            count += revive(store, {id: began + spread * number // len(ids) for number, id in batch}, retries, act)
        if progress:
            progress(batch[-1][0] + 1, len(ids))
    return count
