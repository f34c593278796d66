"""An instance's public record, from its row or from the step that has just moved it."""

from typing import Any

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.clock import to_datetime
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Definition, Instance

_FIELDS = (
    "id", "definition_id", "business_key", "status", "suspended", "parent_id", "root_id", "started_by", "started_at",
    "ended_at",
)  # fmt: skip
SELECT = sa.select(*(instances.c[name] for name in _FIELDS))


def record_of_row(store: Store, id: str, definition_id: str, *fields: Any) -> records.Instance:
    """A row of `SELECT`."""
    return _record(store.catalog.get(store.db, definition_id), id, *fields)


def record_of(work: Work, i: Instance) -> records.Instance:
    """An instance as this step leaves it."""
    return _record(
        i.definition, i.id, i.business_key, i.status, i.suspended, i.parent_id, i.root_id, i.started_by, i.started_at,
        None if i.status == "active" else work.at,
    )  # fmt: skip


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
    return records.assemble(
        records.Instance,
        {
            "id": id,
            "process": definition.process.id,
            "version": definition.version,
            "definition_id": definition.id,
            "business_key": business_key,
            "status": status,
            "suspended": bool(suspended),
            "parent_id": parent_id,
            "root_id": root_id,
            "started_by": started_by,
            "started_at": to_datetime(started_at),
            "ended_at": None if ended_at is None else to_datetime(ended_at),
        },
    )
