"""The filters by which instances are found."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, TypedDict

import sqlalchemy as sa
from msgspec import json

from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.model import MISSING
from bpmnkit.persistence import listing, positions
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.instance_rows import SNAPSHOT
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.sql import Query, among, param, probe
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances, job_is, jobs
from bpmnkit.runtime.state import Snapshot
from bpmnkit.runtime.variables import checked
from bpmnkit.values import Packed

_i = instances.c
_PAGE = 1000
CALLED = _i.parent_id.is_not(None)  # the index on roots holds only these
_SNAPSHOTS = Query(sa.select(*SNAPSHOT).where(among(_i.id, param("ids"))).order_by(_i.id), "ids")


class Filters(TypedDict, total=False):
    """A filter that is None is left out."""

    ids: Collection[str] | None
    process: str | None
    version: int | None
    definition_id: str | None
    status: str | None
    business_key: str | None
    parent_id: str | None
    root_id: str | None
    """That instance, and all that it called."""
    suspended: bool | None
    element_id: str | None
    """A token is there now."""
    incident: bool | None
    variables: Mapping[str, Any] | None
    """Values that the process's own scope holds."""
    started_after: datetime | None
    started_before: datetime | None
    ended_after: datetime | None
    ended_before: datetime | None


def checked_ids(ids: object) -> list[str]:
    if not isinstance(ids, Collection | Iterator):
        raise InvalidInput(f"ids must be a list of instances' ids, not {type(ids).__name__}")
    each = [ids] if isinstance(ids, str) else list(ids)
    for id in each:
        check_key("an instance's id", id, optional=False)
    return list(dict.fromkeys(each))


def snapshots(db: Database, ids: list[str]) -> list[Snapshot]:
    """Oldest first, and without those that have been purged."""
    return [Snapshot(*row) for row in db.rows(_SNAPSHOTS, json.encode(ids).decode())]


def of_instance(db: Database, table: sa.Table, id: str | None, called: bool | None) -> list[Condition]:
    """A table's rows of one instance, and with `called` those of all that it called, at any depth."""
    conditions = listing.equal(table, instance_id=id)
    if not called or id is None:
        return conditions
    own = instances.alias("own").c
    root_id = sa.select(own.root_id).where(own.id == id).scalar_subquery()
    children: dict[str, list[str]] = {}
    for child, parent in db.select(sa.select(_i.id, _i.parent_id).where(CALLED, _i.root_id == root_id)):
        children.setdefault(parent, []).append(child)
    family = [id]
    for member in family:
        family += children.get(member, ())
    return [listing.any_of(table.c.instance_id, family)]


class Search:
    def __init__(self, store: Store, filters: Filters) -> None:
        given = listing.given("instances", filters, Filters.__optional_keys__)
        self._store = store
        self._keyed = not given.keys().isdisjoint(("ids", "business_key", "parent_id", "root_id"))
        self._wanted = checked(given.pop("variables", None), store.settings.limits)
        self._conditions = listing.of_process(_i.definition_id, given.pop("process", None), given.pop("version", None))
        self._conditions += [self._condition(name, value) for name, value in given.items()]
        self._conditions += [positions.may_hold(store.db, name, value) for name, value in self._wanted.items()]

    def _condition(self, name: str, value: Any) -> Condition:
        if name.endswith(("_id", "_key")):
            check_key(name, value)
        match name:
            case "ids":
                return listing.any_of(_i.id, checked_ids(value))
            case "status":
                listing.one_of(name, value, ("active", "completed", "cancelled"))
                ended = sa.and_(_i.ended_at.is_not(None), _i.status == value)
                return _i.ended_at.is_(None) if value == "active" else ended
            case "parent_id":
                parent = instances.alias("parent").c
                root_id = sa.select(parent.root_id).where(parent.id == value).scalar_subquery()
                return sa.and_(CALLED, _i.root_id == root_id, _i.parent_id == value)
            case "root_id":
                member = instances.alias("member").c
                called = sa.select(member.id).where(member.parent_id.is_not(None), member.root_id == value)
                return _i.id.in_(sa.union_all(sa.select(sa.literal(value, sa.Text)), called))
            case "element_id":
                return positions.at_element(self._store.db, value)
            case "incident" if value and not self._keyed:  # let the incidents lead, as they are mostly few
                return _i.id.in_(sa.select(jobs.c.instance_id).where(job_is("failed")))
            case "incident":
                failed = probe(jobs.c.id, jobs.c.instance_id == _i.id, jobs.c.status == "failed")
                return failed if value else ~failed
            case "started_after" | "ended_after":
                return _i[name.replace("after", "at")] >= listing.moment(name, value)
            case "started_before" | "ended_before":
                return _i[name.replace("before", "at")] < listing.moment(name, value)
        return sa.and_(_i[name] == (bool(value) if name == "suspended" else value))

    def rows(
        self, select: sa.Select[Any], limit: int | None = None, after: str | None = None, order: str = "oldest"
    ) -> Iterator[tuple[Any, ...]]:
        """`select` starts with the id."""
        listing.check_paging(limit, after, order)
        db, select = self._store.db, select.where(*self._conditions)
        if not self._wanted:
            yield from map(tuple, listing.page(db, select, _i.id, limit, after, order))
            return
        found = 0
        for rows in listing.pages(db, select.add_columns(_i.root_id, _i.state), _i.id, _PAGE, after, order):
            for *row, root_id, state in rows:
                if found == limit:
                    return
                if self._holds(root_id, state):
                    found += 1
                    yield tuple(row)

    def ids(self) -> list[str]:
        return [id for (id,) in self.rows(sa.select(_i.id))]

    def count(self) -> int:
        return len(self.ids()) if self._wanted else listing.count(self._store.db, instances, self._conditions)

    def _holds(self, root_id: str, state: str) -> bool:
        held = positions.variables(state)
        return all(self._equal(root_id, held.get(name, MISSING), wanted) for name, wanted in self._wanted.items())

    def _equal(self, root_id: str, held: Any, wanted: Any) -> bool:
        if type(held) is Packed and held.digest:
            if type(wanted) is not Packed or not wanted.digest:
                return False
            held = (
                wanted if held.digest == wanted.digest else self._store.blobs.get(self._store.db, root_id, held.digest)
            )
        one, other = _comparable(held), _comparable(wanted)
        return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _comparable(stored: Any) -> Any:
    """19.99 equals Decimal("19.99"), as whoever types it means."""
    value = stored.value if type(stored) is Packed else stored
    return Decimal(repr(value)) if type(value) is float else value
