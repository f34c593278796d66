"""Suspending and resuming instances. An instance takes those that it called with it, since they return into it."""

import copy
from collections.abc import Sequence

from bpmnkit.errors import Conflict
from bpmnkit.jobs import suspension
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import jobs
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance
from bpmnkit.services.acts import Act, taking_turns

_BATCH = 200


def switch_one(store: Store, id: str, suspended: bool, act: Act) -> None:
    _switch(store, [id], suspended, act, strict=True)


def switch_all(store: Store, ids: Sequence[str], suspended: bool, act: Act) -> None:
    """Passes over those that have ended, or whose caller keeps them suspended."""
    for batch in listing.batched(ids, _BATCH):
        with taking_turns(store.db):
            _switch(store, batch, suspended, act, strict=False)


def _switch(store: Store, ids: list[str], suspended: bool, act: Act, strict: bool) -> None:
    def step(work: Work) -> list[str]:
        changed = []
        for instance in map(work.instance, ids):
            if (obstacle := _obstacle(work, instance, suspended)) is None:
                changed += _mark(work, instance, suspended, act)
            elif strict:
                raise Conflict(obstacle)
        return changed

    # The step comes first: a worker that is about to park a job then either loses to it, or is seen by `wake_all`.
    with store.db.transaction() as transaction:
        inside = copy.copy(store)
        inside.db = transaction
        theirs = listing.any_of(jobs.c.instance_id, inside.run(step, act.user))
        (suspension.park_all if suspended else suspension.wake_all)(transaction, theirs)


def _obstacle(work: Work, instance: Instance, suspended: bool) -> str | None:
    if instance.status != "active":
        return f"instance {instance.id} is {instance.status}"
    if not suspended and instance.parent_id and work.instance(instance.parent_id).suspended:
        return f"instance {instance.id} was called by {instance.parent_id}, which is suspended; resume that"
    return None


def _mark(work: Work, instance: Instance, suspended: bool, act: Act) -> list[str]:
    family = [instance]
    for member in family:
        if member.suspended != suspended:
            member.suspended = suspended
            act.note(work, member)
        work.load_all(member)
        calls = [wait for execution in member.root.walk() for wait in execution.waits if wait.kind == "call"]
        family += [work.instance(wait.name or "") for wait in calls]
    return [member.id for member in family]
