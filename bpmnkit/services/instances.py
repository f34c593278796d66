"""`engine.instances`."""

import builtins
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from bpmnkit import records, runtime
from bpmnkit.checks import check_key
from bpmnkit.clock import to_datetime
from bpmnkit.errors import Conflict, NotFound
from bpmnkit.persistence import listing
from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Definition, Execution, Instance, Wait

_i = instances.c
_FIELDS = ("id", "business_key", "status", "suspended", "parent_id", "root_id", "started_by", "started_at", "ended_at")
_SELECT = sa.select(_i.definition_id, *(_i[name] for name in _FIELDS))
_GET = Query(_SELECT.where(_i.id == param("id")), "id")
_validate = records.Instance.model_validate


def _record(
    definition: Definition,
    id: str,
    business_key: str | None,
    status: str,
    suspended: bool,
    parent_id: str | None,
    root_id: str,
    started_by: str | None,
    started_at: int,
    ended_at: int | None,
) -> records.Instance:
    return _validate(
        {
            "id": id,
            "process": definition.process.id,
            "version": definition.version,
            "definition_id": definition.id,
            "business_key": business_key,
            "status": status,
            "suspended": suspended,
            "parent_id": parent_id,
            "root_id": root_id,
            "started_by": started_by,
            "started_at": to_datetime(started_at),
            "ended_at": None if ended_at is None else to_datetime(ended_at),
        }
    )


def record_of(work: Work, i: Instance) -> records.Instance:
    """An instance as this step leaves it."""
    ended_at = None if i.status == "active" else work.at
    return _record(
        i.definition,
        i.id,
        i.business_key,
        i.status,
        i.suspended,
        i.parent_id,
        i.root_id,
        i.started_by,
        i.started_at,
        ended_at,
    )


def matching(
    *,
    process: str | None = None,
    version: int | None = None,
    definition_id: str | None = None,
    status: str | None = None,
    business_key: str | None = None,
    parent_id: str | None = None,
    suspended: bool | None = None,
) -> list[listing.Condition]:
    listing.one_of("status", status, ("active", "completed", "cancelled"))
    conditions = listing.equal(
        instances, definition_id=definition_id, business_key=business_key, parent_id=parent_id, suspended=suspended
    )
    if status == "active":
        conditions.append(_i.ended_at.is_(None))
    elif status is not None:
        conditions += [_i.ended_at.is_not(None), _i.status == status]
    return conditions + listing.of_process(_i.definition_id, process, version)


class Instances:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, id: str) -> records.Instance:
        check_key("the instance's id", id, optional=False)
        for row in self._store.db.rows(_GET, id):
            return self._record(*row)
        raise NotFound(f"there is no instance {id!r}")

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest", **filters: Any
    ) -> list[records.Instance]:
        """Filters: process, version, definition_id, status, business_key, parent_id, suspended."""
        select = _SELECT.where(*matching(**filters))
        return [self._record(*row) for row in listing.page(self._store.db, select, _i.id, limit, after, order)]

    def count(self, **filters: Any) -> int:
        return listing.count(self._store.db, instances, matching(**filters))

    def variables(self, id: str) -> dict[str, Any]:
        """Those of the process's own scope, also after it has ended."""
        work = Work(self._store)
        instance = work.instance(id)
        return {name: work.fresh(instance, value) for name, value in instance.root.variables.items()}

    def set_variables(self, id: str, variables: Mapping[str, Any]) -> None:
        self._store.run(lambda work: runtime.set_variables(work, work.active(id).root, variables))

    def waits(self, id: str) -> builtins.list[records.Wait]:
        """What the instance waits for, oldest first."""
        return [
            records.Wait(
                id=wait.id,
                instance_id=id,
                element_id=wait.element,
                kind=wait.kind,
                name=wait.name,
                due_at=None if wait.due is None else to_datetime(wait.due),
            )
            for _, wait in self._store.read(lambda work: open_waits(work, work.instance(id)))
        ]

    def trigger(self, id: str, element_id: str, variables: Mapping[str, Any] | None = None) -> None:
        """Continue the oldest wait at a receive task or a message or signal event, as if its event had come."""

        def step(work: Work) -> None:
            work.hold(f"{id} {element_id}")
            for execution, wait in open_waits(work, work.active(id)):
                if wait.element == element_id and wait.kind in ("receive", "message", "signal"):
                    runtime.resume(work, execution, wait, variables)
                    return
            raise NotFound(f"instance {id} waits for no event at {element_id!r}")

        self._store.run(step)

    def cancel(self, id: str, reason: str | None = None) -> None:
        """End an instance and all that it called. Cancelling twice is no error."""

        def step(work: Work) -> None:
            status = work.read_instance(id).status
            if status == "completed":
                raise Conflict(f"instance {id} is completed")
            if status == "active" and work.instance(id).status == "active":
                runtime.cancel(work, work.instance(id), reason)

        self._store.run(step)

    def _record(self, definition_id: str, *fields: Any) -> records.Instance:
        return _record(self._store.catalog.get(self._store.db, definition_id), *fields)


def open_waits(work: Work, instance: Instance) -> list[tuple[Execution, Wait]]:
    work.load_all(instance)
    return sorted(((e, wait) for e in instance.root.walk() for wait in e.waits), key=lambda found: found[1].id)
