"""`engine.definitions`."""

from typing import Any

import sqlalchemy as sa

from bpmnkit import records
from bpmnkit.checks import check_key
from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.model import Process
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions

_d, _newer = definitions.c, definitions.alias("newer").c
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
        catalog = self._store.catalog
        return catalog.get(self._store.db, id if id in catalog.compiled else self.get(id).id).process


def _record(row: Any) -> records.Definition:
    return records.Definition(**{**row._mapping, "deployed_at": to_datetime(row.deployed_at)})
