"""What all `list` and `count` calls share: equality filters, and paging by id."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec import json

from bpmnkit.checks import check_count, check_key
from bpmnkit.clock import to_micros
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.sql import Query, among, found_by
from bpmnkit.persistence.tables.core import definitions

T = TypeVar("T")
Condition = sa.ColumnElement[bool]


def given(what: str, filters: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The filters that are not None. A misspelt one must not widen an act to everything."""
    if unknown := filters.keys() - known:
        raise InvalidInput(f"{what} have no filter {min(unknown)!r}; they have {', '.join(sorted(known))}")
    return {name: value for name, value in filters.items() if value is not None}


def equal(table: sa.Table, **filters: Any) -> list[Condition]:
    """A condition for each filter that is given."""
    for name, value in filters.items():
        if isinstance(table.c[name].type, sa.Text):
            check_key(name, value)
        elif isinstance(table.c[name].type, sa.Integer) and value is not None:
            check_count(name, value)
    return [table.c[name] == value for name, value in filters.items() if value is not None]


def of_process(column: sa.ColumnElement[str], process: str | None, version: int | None = None) -> list[Condition]:
    """A condition on a column of definition ids."""
    conditions = equal(definitions, process=process, version=version)
    return [found_by(column, sa.select(definitions.c.id).where(*conditions).scalar_subquery())] if conditions else []


def any_of(column: sa.ColumnElement[str], ids: Iterable[str]) -> Condition:
    return among(column, sa.literal(json.encode(list(ids)).decode()))


def present(db: Database, query: Query, ids: Collection[str]) -> set[str]:
    """Those of the ids that a query finds, which takes them as a JSON array."""
    return {id for (id,) in db.rows(query, json.encode(list(ids)).decode())} if ids else set()


def contains(db: Database, column: sa.ColumnElement[str], text: str | sa.ColumnElement[str]) -> Condition:
    """Unlike LIKE, it has no wildcards, and treats letter case alike on both databases."""
    return (sa.func.instr if db.pool.is_sqlite else sa.func.strpos)(column, text) > 0


def moment(what: str, value: object) -> int:
    if not isinstance(value, datetime):
        raise InvalidInput(f"{what} must be a datetime, not {type(value).__name__}")
    return to_micros(value)


def one_of(what: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InvalidInput(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def paged(
    select: sa.Select[Any], id: sa.ColumnElement[str], limit: int | None, after: str | None, order: str
) -> sa.Select[Any]:
    """`after` is the id of the last record of the page before."""
    check_paging(limit, after, order)
    if after is not None:
        select = select.where(id > after if order == "oldest" else id < after)
    return select.order_by(id if order == "oldest" else id.desc()).limit(limit)


def page(
    db: Database,
    select: sa.Select[Any],
    id: sa.ColumnElement[str],
    limit: int | None,
    after: str | None,
    order: str = "oldest",
) -> Sequence[Any]:
    return db.select(paged(select, id, limit, after, order))


def check_paging(limit: int | None, after: str | None, order: str) -> None:
    one_of("order", order, ("oldest", "newest"))
    check_key("after", after)
    if limit is not None:
        check_count("limit", limit)


def pages(
    db: Database,
    select: sa.Select[Any],
    id: sa.ColumnElement[str],
    size: int,
    after: str | None = None,
    order: str = "oldest",
) -> Iterator[Sequence[Any]]:
    """All rows, with no transaction or cursor open between pages. `id` must be the first column."""
    while rows := page(db, select, id, size, after, order):
        yield rows
        if len(rows) < size:
            return
        after = rows[-1][0]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def count(db: Database, table: sa.Table, conditions: Sequence[Condition]) -> int:
    return int(db.select(sa.select(sa.func.count()).select_from(table).where(*conditions))[0][0])
