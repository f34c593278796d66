"""Migrating many instances: each is a step of its own, and the steps of a batch share a commit."""

from collections.abc import Mapping
from functools import partial

import sqlalchemy as sa

from bpmnkit import records, runtime
from bpmnkit.checks import check_count, check_key
from bpmnkit.errors import Conflict, ExecutionError, InvalidInput, NotFound
from bpmnkit.jobs import suspension
from bpmnkit.model import Process
from bpmnkit.persistence import listing
from bpmnkit.persistence.groups import commit_together
from bpmnkit.persistence.sql import found_by
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, instances, jobs
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Definition, Instance, Snapshot
from bpmnkit.runtime.step import Stale
from bpmnkit.services.acts import Act, Progress, check_progress, taking_turns
from bpmnkit.services.instance_search import snapshots

_BATCH = 100
_REFUSALS = (ExecutionError, InvalidInput, Conflict, NotFound)

Outcome = list[str] | None  # its problems, or None if there was nothing to do


class Migrator:
    def __init__(
        self, store: Store, to_version: int | None, mapping: Mapping[str, str], dry_run: bool, act: Act
    ) -> None:
        if to_version is not None:
            check_count("to_version", to_version, minimum=1)
        if not isinstance(mapping, Mapping):
            raise InvalidInput("mapping must be a dict from old to new element ids")
        for id in (*mapping, *mapping.values()):
            check_key("an id in the mapping", id, optional=False)
        self._store, self._act = store, act
        self._to_version, self._mapping, self._dry_run = to_version, mapping, dry_run
        self._targets: dict[str, Definition] = {}  # by process
        self._mappings: dict[str, dict[str, str]] = {}  # what applies to each old definition

    def run(self, ids: list[str], progress: Progress) -> records.Migration:
        check_progress(progress)
        self._plan(ids)
        outcomes: dict[str, Outcome] = {}
        for batch in listing.batched(ids, _BATCH):
            outcomes |= self._migrate(batch)
            if progress:
                progress(len(outcomes), len(ids))
        return records.Migration(
            dry_run=self._dry_run,
            migrated=tuple(id for id in ids if outcomes[id] == []),
            skipped=tuple(id for id in ids if outcomes[id] is None),
            problems={id: tuple(problems) for id in ids if (problems := outcomes[id])},
        )

    # What can be refused before anything moves

    def _plan(self, ids: list[str]) -> None:
        used = sa.select(instances.c.definition_id).where(listing.any_of(instances.c.id, ids))
        processes = sa.select(definitions.c.process).where(definitions.c.id.in_(used)).distinct()
        unknown = set(self._mapping)
        for (process,) in self._store.db.select(processes):
            versions = self._versions(process)
            self._targets[process] = self._target(process, versions)
            for id in versions.values():
                if unknown:
                    unknown -= _ids(self._store.catalog.get(self._store.db, id).process)
        if unknown and self._targets:
            raise InvalidInput(
                f"the mapping names {min(unknown)!r}, which no version of {', '.join(self._targets)} has"
            )

    def _versions(self, process: str) -> dict[int, str]:
        select = sa.select(definitions.c.version, definitions.c.id).where(definitions.c.process == process)
        return dict(self._store.db.select(select.order_by(definitions.c.version.desc())))

    def _target(self, process: str, versions: dict[int, str]) -> Definition:
        if (id := versions.get(self._to_version or max(versions))) is None:
            raise NotFound(f"process {process!r} has no version {self._to_version}; the latest is {max(versions)}")
        return self._store.catalog.get(self._store.db, id)

    # One batch

    def _migrate(self, ids: list[str]) -> dict[str, Outcome]:
        store = self._store
        rows = {row.id: row for row in snapshots(store.db, ids)}
        outcomes: dict[str, Outcome] = {}
        ready: dict[str, Work] = {}
        for id in ids:
            work = Work(store, self._act.user)
            try:
                outcomes[id] = store.prepare(work, partial(self._step, id=id, row=rows.get(id)))
                if outcomes[id] == [] and not self._dry_run:
                    if work.transaction:  # a listener has written, so it must commit alone
                        store.commit((work,))
                    else:
                        ready[id] = work
            except Stale:
                outcomes[id] = self._replay(work, id)
            except _REFUSALS as error:
                outcomes[id] = [str(error)]
        outcomes |= self._commit(ready)
        self._wake_renamed([id for id in ids if outcomes[id] == []])
        return outcomes

    def _commit(self, ready: dict[str, Work]) -> dict[str, Outcome]:
        """Returns the outcomes of those that lost a race, and were replayed."""

        def commit(ids: list[str]) -> None:
            with taking_turns(self._store.db):
                self._store.commit([ready[id] for id in ids])

        return {id: self._replay(ready[id], id) for id in commit_together(ready, commit)}

    def _replay(self, work: Work, id: str) -> Outcome:
        step = partial(self._step, id=id, row=None)
        try:
            return self._store.read(step) if self._dry_run else self._store.finish(work.again(), step)
        except _REFUSALS as error:
            return [str(error)]

    def _wake_renamed(self, ids: list[str]) -> None:
        """A job that was parked under its element's old id would wait for a resume that no longer finds it."""
        if ids and self._mapping and not self._dry_run:
            running = sa.select(instances.c.id).where(listing.any_of(instances.c.id, ids), ~instances.c.suspended)
            renamed = listing.any_of(jobs.c.element_id, self._mapping.values())
            with self._store.db.transaction() as transaction:
                suspension.wake_all(transaction, found_by(jobs.c.instance_id, running.scalar_subquery()), renamed)

    # One instance

    def _step(self, work: Work, id: str, row: Snapshot | None) -> Outcome:
        row = row or work.read_instance(id)
        old = work.definition(row.definition_id)
        target = self._targets[old.process.id]
        if row.status != "active" or old.id == target.id:
            return None
        instance, mapping = work.adopt(row), self._mapping_for(old)
        problems = runtime.migrate(work, instance, target, mapping, dry_run=self._dry_run)
        if not problems and not self._dry_run:
            self._act.note(work, instance, from_version=old.version, to_version=target.version, mapping=mapping)
            _move_rows(work, instance)
        return problems

    def _mapping_for(self, old: Definition) -> dict[str, str]:
        if old.id not in self._mappings:
            known = _ids(old.process)
            self._mappings[old.id] = {source: target for source, target in self._mapping.items() if source in known}
        return self._mappings[old.id]


def _ids(process: Process) -> set[str]:
    return {*process.elements, *(flow.id for element in process.elements.values() for flow in element.outgoing)}


def _move_rows(work: Work, instance: Instance) -> None:
    for execution in instance.root.walk():
        for wait in execution.waits:
            if wait.id not in work.opened and (keeper := work.store.keepers.get(wait.kind)):
                keeper.move(work, execution, wait)
