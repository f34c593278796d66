"""Holding the rows by which waits are found against the instances' states, which are the truth."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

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
from bpmnkit.runtime.state import Execution, Instance, Wait
from bpmnkit.runtime.step import Opened, Stale
from bpmnkit.services.acts import Act, Progress, check_progress
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.instance_search import snapshots
from bpmnkit.services.instances import open_waits
from bpmnkit.tasks import upkeep
from bpmnkit.tasks.application import RulesMissing
from bpmnkit.tasks.state import dump

_PAGE = 500
_i, _j, _s, _c = instances.c, jobs.c, subscriptions.c, core.correlations.c


class _Row(NamedTuple):
    """A job or a subscription."""

    instance_id: str
    id: str
    kind: str
    definition_id: str
    element_id: str
    segment: str
    status: str | None
    name: str | None


_SHARED = _Row._fields[:-2]
_ROWS = Query(
    sa.union_all(
        sa.select(*(_j[name] for name in _SHARED), _j.status, sa.null()).where(among(_j.instance_id, param("ids"))),
        sa.select(*(_s[name] for name in _SHARED), sa.null(), _s.name).where(among(_s.instance_id, param("ids"))),
    ),
    "ids",
)
_ACTIVE = Query(sa.select(_i.id).where(among(_i.id, param("ids")), _i.status == word("active")), "ids")
_INDEXED = Query(sa.select(_c.id).where(among(_c.id, param("ids"))), "ids")
_RULE = sa.exists().where(suspensions.c.id == param("rule"))
_PARKED_FOR_NO_RULE = Query(
    sa.select(_j.id).where(_j.id == param("id"), _j.status == word("suspended"), ~_RULE), "id", "rule"
)
_WAKE = Update(jobs, "id", where=job_is("suspended"), status=word("scheduled")).waking()
_DROP = {
    **dict.fromkeys(JobKeeper.kinds, DROP_JOB),
    **dict.fromkeys(SubscriptionKeeper.kinds, Delete(subscriptions, "id")),
}
_UNUSABLE = (DecodeError, LookupError, BpmnkitError)

Finding = tuple[str, Callable[[], object] | None]  # what is wrong, and how to set it right if that can be done


class Verification:
    def __init__(self, store: Store, repair: bool, act: Act) -> None:
        self._store, self._repair, self._act = store, repair, act

    def run(self, progress: Progress) -> list[Fault]:
        check_progress(progress)
        db, active = self._store.db, _i.ended_at.is_(None)
        ids = sorted(id for (id,) in db.select(sa.select(_i.id).where(active)))
        done, faults = 0, list[Fault]()
        for page in listing.batched(ids, _PAGE):
            faults += [fault for id in self._suspects(page) for fault in self._instance(id)]
            done += len(page)
            if progress:
                progress(done, len(ids))
        return faults + self._store.run(self._others, self._act.user)

    def _suspects(self, ids: list[str]) -> list[str]:
        """A first look, at many at once. An instance that moves meanwhile may seem to be at fault."""
        work = Work(self._store)
        try:
            active = [work.adopt(row) for row in snapshots(work.db, ids) if row.status == "active"]
            return sorted({id for id, _ in _findings(work, active)} | upkeep.suspects(work, active))
        except (Stale, *_UNUSABLE):
            return ids
        finally:
            work.shed()

    def _instance(self, id: str) -> list[Fault]:
        """Only a fault that a second look still finds is one, and only then is anything written."""
        store, look = self._store, partial(self._check, id=id, repair=False)
        try:
            faults = store.read(look)
            return store.run(partial(look, repair=True), self._act.user) if faults and self._repair else faults
        except RulesMissing:
            raise
        except _UNUSABLE as error:
            if not store.db.rows(instance_rows.READ_VERSION, id):  # it was purged since; an outage ends the run here
                return []
            return [Fault(instance_id=id, cause=f"its state cannot be used: {error}", repaired=False)]

    def _check(self, work: Work, id: str, repair: bool) -> list[Fault]:
        instance = work.instance(id)
        if instance.status != "active":
            return []
        found = [finding for _, finding in _findings(work, [instance])]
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


def _findings(work: Work, active: list[Instance]) -> Iterator[tuple[str, Finding]]:
    """Each with its instance's id. The number of queries does not grow with that of the instances."""
    waits = [found for instance in active for found in open_waits(work, instance)]
    return chain(_calls(work, waits), _wait_rows(work, active, waits), _index(work, active))


def _calls(work: Work, waits: list[tuple[Execution, Wait]]) -> Iterator[tuple[str, Finding]]:
    calls = {wait.name or "": (execution.instance.id, wait) for execution, wait in waits if wait.kind == "call"}
    running = listing.present(work.db, _ACTIVE, calls)
    for called, (id, wait) in calls.items():
        if called not in running:
            yield id, (f"{_named(wait)} is for an instance that has ended or is gone; modify or cancel this one", None)


def _wait_rows(
    work: Work, active: list[Instance], waits: list[tuple[Execution, Wait]]
) -> Iterator[tuple[str, Finding]]:
    stored = map(_Row._make, work.db.rows(_ROWS, dump([instance.id for instance in active])))
    rows = {(row.instance_id, row.id): row for row in stored}
    for execution, wait in waits:
        row = rows.pop((execution.instance.id, wait.id), None)
        if wait.kind in _DROP and (finding := _compare(work, execution, wait, row)):
            yield execution.instance.id, finding
    for row in rows.values():
        if row.kind in _DROP:
            drop = partial(work.add, _DROP[row.kind], row.id)
            yield row.instance_id, (f"the {row.kind} row {row.id} has no wait", drop)


def _compare(work: Work, execution: Execution, wait: Wait, row: _Row | None) -> Finding | None:
    keeper, definition = work.store.keepers[wait.kind], execution.instance.definition
    if row is None:
        return f"{_named(wait)} has no row", partial(keeper.open, work, Opened(wait, definition, execution, None))
    misplaced = (row.definition_id, row.element_id, row.segment) != (definition.id, wait.element, execution.segment)
    if misplaced or (wait.kind in SubscriptionKeeper.kinds and row.name != (wait.name or "")):
        return f"{_named(wait)} has a row that points elsewhere", partial(keeper.move, work, execution, wait)
    if row.status == "suspended" and _is_forgotten(work, execution.instance, row):
        return f"{_named(wait)} is held back, but nothing is suspended", partial(work.add, _WAKE, wait.id)
    return None


def _named(wait: Wait) -> str:
    return f"the {wait.kind} wait {wait.id} at {wait.element}"


def _is_forgotten(work: Work, instance: Instance, job: _Row) -> bool:
    """The job and its element's rule are read as of one moment, since a resume changes both."""
    rule = rule_id(instance.definition.process.id, job.element_id)
    return not instance.suspended and bool(work.db.rows(_PARKED_FOR_NO_RULE, job.id, rule))


def _index(work: Work, active: list[Instance]) -> Iterator[tuple[str, Finding]]:
    wanted = {
        correlations.row_id(instance.id, segment, name, value): (instance.id, segment, name)
        for instance in active
        for segment, name, value in correlations.entries(instance)
    }
    for id in wanted.keys() - listing.present(work.db, _INDEXED, wanted):
        instance_id, segment, name = wanted[id]
        cause = f"messages cannot find it by the variable {name!r}" + (f" in {segment}" if segment else "")
        yield instance_id, (cause, partial(work.add, correlations.ADD, id, instance_id, segment))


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
