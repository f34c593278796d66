"""Suspending and resuming instances. An instance takes those that it called with it, since they return into it."""

import copy
from collections.abc import Callable, Sequence
from functools import partial

from bpmnkit.errors import Conflict
from bpmnkit.jobs import suspension
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import jobs
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Instance
from bpmnkit.services.acts import Act, taking_turns
from bpmnkit.services.instance_search import snapshots

_BATCH = 200


def switch_one(store: Store, id: str, suspended: bool, act: Act) -> None:
    def step(work: Work) -> list[str]:
        instance = work.instance(id)
        if obstacle := _obstacle(work, instance, suspended):
            raise Conflict(obstacle)
        return _mark(work, instance, suspended, act)

    _switch(store, step, suspended, act)


def switch_all(store: Store, ids: Sequence[str], suspended: bool, act: Act) -> None:
    """Passes over those that have ended or are gone, or whose caller keeps them suspended."""

    def step(batch: list[str], work: Work) -> list[str]:
        free = (each for each in map(work.adopt, snapshots(work.db, batch)) if not _obstacle(work, each, suspended))
        return [id for instance in free for id in _mark(work, instance, suspended, act)]

    for batch in listing.batched(ids, _BATCH):
        with taking_turns(store.db):
            _switch(store, partial(step, batch), suspended, act)


def _switch(store: Store, step: Callable[[Work], list[str]], suspended: bool, act: Act) -> None:
    """The step marks instances, and returns their ids. Their jobs follow in the same transaction."""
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
