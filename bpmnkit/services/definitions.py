"""`engine.definitions`."""

import builtins
from typing import Any

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_key
from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.jobs import suspension
from bpmnkit.model import Process
from bpmnkit.persistence import listing, positions
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, job_is, jobs
from bpmnkit.persistence.tables.core import instances as instance_rows
from bpmnkit.services import pausing
from bpmnkit.services.acts import Act
from bpmnkit.tasks.access import Who

_d, _newer = definitions.c, definitions.alias("newer").c
_i = instance_rows.c
_ACTIVE = _i.ended_at.is_(None)
_LATEST = ~sa.exists().where(_newer.process == _d.process, _newer.version > _d.version)


class Definitions:
    """The deployed versions of processes. Where a verb takes an id, a process's id means its latest version."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self,
        *,
        process: str | None = None,
        version: int | None = None,
        latest: bool = False,
        limit: int | None = None,
        after: str | None = None,
        order: str = "oldest",
    ) -> list[records.Definition]:
        conditions = [*listing.equal(definitions, process=process, version=version), *([_LATEST] if latest else [])]
        select = sa.select(definitions).where(*conditions)
        return [_record(row) for row in listing.page(self._store.db, select, _d.id, limit, after, order)]

    def get(self, id: str, *, version: int | None = None) -> records.Definition:
        check_key("the definition's id", id, optional=False)
        named = sa.select(definitions).where(
            (_d.id == id) | (_d.process == id), *listing.equal(definitions, version=version)
        )
        for row in self._store.db.select(named.order_by(_d.version.desc()).limit(1)):
            return _record(row)
        raise NotFound(f"there is no definition {id!r}" + (f" in version {version}" if version is not None else ""))

    def source(self, id: str) -> bytes:
        """The file, as it was deployed."""
        return bytes(self._store.catalog.source(self._store.db, self.get(id).id)[-1])

    def graph(self, id: str) -> Process:
        """The compiled process."""
        check_key("the definition's id", id, optional=False)
        catalog = self._store.catalog
        return catalog.get(self._store.db, id if id in catalog.compiled else self.get(id).id).process

    def usage(self) -> builtins.list[records.Usage]:
        """The active instances and the incidents of each definition."""
        active, failed = self._counts(_i.definition_id, _ACTIVE), self._counts(jobs.c.definition_id, job_is("failed"))
        return [
            records.Usage(
                id=d.id,
                process=d.process,
                version=d.version,
                instances=active.get(d.id, 0),
                incidents=failed.get(d.id, 0),
            )
            for d in self.list()
        ]

    def activity(self, id: str) -> records.Activity:
        """The tokens and the incidents at each element."""
        db, id = self._store.db, self.get(id).id
        return records.Activity(
            id=id,
            instances=listing.count(db, instance_rows, [_i.definition_id == id, _ACTIVE]),
            tokens=positions.count_tokens(db, self._store.catalog.get(db, id)),
            incidents=self._counts(jobs.c.element_id, job_is("failed"), jobs.c.definition_id == id),
        )

    def _counts(self, column: sa.ColumnElement[str], *conditions: listing.Condition) -> dict[str, int]:
        select = sa.select(column, sa.func.count()).where(*conditions).group_by(column)
        return dict(self._store.db.select(select))

    def suspend(
        self, id: str, *, version: int | None = None, instances: bool = False, actor: Who = None,
        reason: str | None = None,
    ) -> None:  # fmt: skip
        """Let no instance start, in any way. Those that run go on, unless `instances` suspends them too.

        Here a process's id means all its versions, and those that are deployed later.
        """
        self._switch(id, version, True, instances, Act("suspend", actor, reason))

    def resume(
        self, id: str, *, version: int | None = None, instances: bool = False, actor: Who = None,
        reason: str | None = None,
    ) -> None:  # fmt: skip
        self._switch(id, version, False, instances, Act("resume", actor, reason))

    def _switch(self, id: str, version: int | None, suspended: bool, instances: bool, act: Act) -> None:
        named = self.get(id, version=version)
        version = named.version if id == named.id else version
        starts = (jobs.c.instance_id.is_(None), *listing.of_process(jobs.c.definition_id, named.process, version))
        chosen = listing.equal(definitions, process=named.process, version=version)
        with act.transaction(self._store) as (transaction, work):
            transaction.lock("deploy")  # a new version takes over the flag of the one before
            transaction.execute(definitions.update().where(*chosen).values(suspended=suspended))
            (suspension.park_all if suspended else suspension.wake_all)(transaction, *starts)
            act.log(work, process=named.process, version=version, instances=bool(instances))
        if instances:
            theirs = listing.of_process(_i.definition_id, named.process, version)
            rows = self._store.db.select(sa.select(_i.id).where(*theirs, _ACTIVE, _i.suspended != suspended))
            pausing.switch_all(self._store, sorted(id for (id,) in rows), suspended, act)


def _record(row: Any) -> records.Definition:
    return records.Definition(**{**row._mapping, "deployed_at": to_datetime(row.deployed_at)})
