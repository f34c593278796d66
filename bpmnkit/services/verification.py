"""Holding the rows by which waits are found against the instances' states, which are the truth."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sqlalchemy as sa
from msgspec import DecodeError

from bpmnkit import runtime
from bpmnkit.errors import BpmnkitError
from bpmnkit.jobs.suspension import rule_id
from bpmnkit.persistence import correlations, instance_rows, listing
from bpmnkit.persistence.sql import Delete, Query, Update, among, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables import core
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import instances, job_is, jobs, subscriptions, suspensions
from bpmnkit.persistence.wait_rows import DROP_JOB, JobKeeper, SubscriptionKeeper
from bpmnkit.persistence.work import Work
from bpmnkit.records import Fault
from bpmnkit.runtime.state import Instance
from bpmnkit.runtime.step import Opened, Stale
from bpmnkit.services.acts import Act, Progress
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.instances import open_waits
from bpmnkit.tasks import upkeep
from bpmnkit.tasks.application import RulesMissing
from bpmnkit.tasks.state import dump

_PAGE = 500
_i, _j, _s = instances.c, jobs.c, subscriptions.c
_PLACE = ("id", "kind", "definition_id", "element_id", "segment")
_ROWS = Query(
    sa.union_all(
        sa.select(*(_j[name] for name in _PLACE), _j.status).where(_j.instance_id == param("id")),
        sa.select(*(_s[name] for name in _PLACE), _s.name).where(_s.instance_id == param("id")),
    ),
    "id",
)
_RULE = sa.exists().where(suspensions.c.id == param("rule"))
_PARKED_FOR_NO_RULE = Query(
    sa.select(_j.id).where(_j.id == param("id"), _j.status == word("suspended"), ~_RULE), "id", "rule"
)
_INDEXED = Query(sa.select(core.correlations.c.id).where(among(core.correlations.c.id, param("ids"))), "ids")
_WAKE = Update(jobs, "id", where=job_is("suspended"), status=word("scheduled")).waking()
_DROP = {
    **dict.fromkeys(JobKeeper.kinds, DROP_JOB),
    **dict.fromkeys(SubscriptionKeeper.kinds, Delete(subscriptions, "id")),
}

Finding = tuple[str, Callable[[], object] | None]  # what is wrong, and how to set it right if that can be done


class Verification:
    def __init__(self, store: Store, repair: bool, act: Act) -> None:
        self._store, self._repair, self._act = store, repair, act

    def run(self, progress: Progress) -> list[Fault]:
        db, active = self._store.db, _i.ended_at.is_(None)
        ids = sorted(id for (id,) in db.select(sa.select(_i.id).where(active)))
        faults: list[Fault] = []
        for batch in listing.batched(enumerate(ids, 1), _PAGE):
            faults += [fault for _, id in batch for fault in self._instance(id)]
            if progress:
                progress(batch[-1][0], len(ids))
        return faults + self._store.run(self._others, self._act.user)

    def _instance(self, id: str) -> list[Fault]:
        """Only a fault that a second look still finds is one, and only then is anything written."""
        store, look = self._store, partial(self._check, id=id, repair=False)
        try:
            if not store.read(look):
                return []
            return (
                store.run(partial(self._check, id=id, repair=True), self._act.user)
                if self._repair
                else store.read(look)
            )
        except RulesMissing:
            raise
        except (DecodeError, LookupError, BpmnkitError) as error:
            if not store.db.rows(instance_rows.READ_VERSION, id):  # it was purged since; an outage ends the run here
                return []
            return [Fault(instance_id=id, cause=f"its state cannot be used: {error}", repaired=False)]

    def _check(self, work: Work, id: str, repair: bool) -> list[Fault]:
        instance = work.instance(id)
        if instance.status != "active":
            return []
        found = [*_waits(work, instance), *_index(work, instance)]
        if found and work.db.rows(instance_rows.READ_VERSION, instance.root_id) != [(work.versions[instance.root_id],)]:
            raise Stale
        found += [(cause, lambda: None) for cause in upkeep.check(work, instance, repair)]
        return self._settle(work, instance, found, repair)

    def _others(self, work: Work) -> list[Fault]:
        found = [*_strays(work), *_starts(work)]
        found += [(cause, lambda: None) for cause in upkeep.check_strays(work.store, self._repair)]
        return self._settle(work, None, found, self._repair)

    def _settle(self, work: Work, instance: Instance | None, found: list[Finding], repair: bool) -> list[Fault]:
        repairs = [(cause, mend) for cause, mend in found if repair and mend]
        for _, mend in repairs:
            mend()
        if repairs:
            self._act.note(work, instance, faults=[cause for cause, _ in repairs])
        id = instance.id if instance else None
        return [Fault(instance_id=id, cause=cause, repaired=repair and mend is not None) for cause, mend in found]


def _waits(work: Work, instance: Instance) -> Iterator[Finding]:
    rows, definition = {row[0]: row for row in work.db.rows(_ROWS, instance.id)}, instance.definition
    for execution, wait in open_waits(work, instance):
        what, row = f"the {wait.kind} wait {wait.id} at {wait.element}", rows.pop(wait.id, None)
        if wait.kind == "call" and not _runs(work, wait.name or ""):
            yield f"{what} is for an instance that has ended or is gone; modify or cancel this one", None
        if wait.kind not in _DROP:
            continue
        keeper, is_job = work.store.keepers[wait.kind], wait.kind in JobKeeper.kinds
        if row is None:
            yield f"{what} has no row", partial(keeper.open, work, Opened(wait, definition, execution, None))
        elif tuple(row[2:5]) != (definition.id, wait.element, execution.segment) or not (is_job or row[5] == wait.name):
            yield f"{what} has a row that points elsewhere", partial(keeper.move, work, execution, wait)
        elif is_job and _is_forgotten(work, instance, row):
            yield f"{what} is held back, but nothing is suspended", partial(work.add, _WAKE, wait.id)
    for id, kind, *_ in rows.values():
        if kind in _DROP:
            yield f"the {kind} row {id} has no wait", partial(work.add, _DROP[kind], id)


def _runs(work: Work, id: str) -> bool:
    return any(row[5] == "active" for row in work.db.rows(instance_rows.READ, id))


def _is_forgotten(work: Work, instance: Instance, job: Any) -> bool:
    """The job and its element's rule are read as of one moment, since a resume changes both."""
    rule = rule_id(instance.definition.process.id, job[3])
    return job[5] == "suspended" and not instance.suspended and bool(work.db.rows(_PARKED_FOR_NO_RULE, job[0], rule))


def _index(work: Work, instance: Instance) -> Iterator[Finding]:
    wanted = {
        correlations.digest(name, value) + instance.id + segment: (name, segment)
        for segment, name, value in correlations.entries(instance)
    }
    for id in wanted.keys() - {id for (id,) in work.db.rows(_INDEXED, dump(list(wanted)))} if wanted else ():
        name, segment = wanted[id]
        cause = f"messages cannot find it by the variable {name!r}" + (f" in {segment}" if segment else "")
        yield cause, partial(work.add, correlations.ADD, id, instance.id, segment)


def _strays(work: Work) -> Iterator[Finding]:
    for table in (jobs, subscriptions):
        t = table.c
        ended = sa.select(_i.status).where(_i.id == t.instance_id).scalar_subquery().is_distinct_from("active")
        for id, kind, owner in work.db.select(
            sa.select(t.id, t.kind, t.instance_id).where(t.instance_id.is_not(None), t.kind.in_(_DROP), ended)
        ):
            cause = f"the {kind} row {id} belongs to instance {owner}, which has ended or is gone"
            yield cause, partial(work.add, _DROP[kind], id)


def _starts(work: Work) -> Iterator[Finding]:
    """Not timers, since one that has run its course looks just like one that is lost."""
    catalog = Definitions(work.store)
    latest = catalog.list(latest=True)
    armed = set(map(tuple, work.db.select(sa.select(_s.definition_id, _s.element_id).where(_s.instance_id.is_(None)))))
    if catalog.list(latest=True) != latest:
        raise Stale
    for definition in (work.definition(record.id) for record in latest):
        for wait in runtime.start_waits(work, definition):
            if wait.kind in SubscriptionKeeper.kinds and (definition.id, wait.element) not in armed:
                mend = partial(work.store.keepers[wait.kind].open, work, Opened(wait, definition, None, None))
                yield f"the start event {wait.element} of {definition.process.id} has no row", mend
