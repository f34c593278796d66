"""What all `list` and `count` calls share: equality filters, and paging by id."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from bpmnkit.checks import check_count, check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.tables.core import definitions

Condition = sa.ColumnElement[bool]


def equal(table: sa.Table, **filters: Any) -> list[Condition]:
    """A condition for each filter that is given."""
    for name, value in filters.items():
        if isinstance(table.c[name].type, sa.Text):
            check_key(name, value)
    return [table.c[name] == value for name, value in filters.items() if value is not None]


def of_process(column: sa.ColumnElement[str], process: str | None, version: int | None = None) -> list[Condition]:
    """A condition on a column of definition ids."""
    conditions = equal(definitions, process=process, version=version)
    return [column.in_(sa.select(definitions.c.id).where(*conditions))] if conditions else []


def one_of(what: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise InvalidInput(f"{what} must be one of {', '.join(choices)}, not {value!r}")


def page(
    db: Database,
    select: sa.Select[Any],
    id: sa.ColumnElement[str],
    limit: int | None,
    after: str | None,
    order: str = "oldest",
) -> Sequence[sa.Row[Any]]:
    """`after` is the id of the last record of the page before."""
    one_of("order", order, ("oldest", "newest"))
    check_key("after", after)
    if limit is not None:
        check_count("limit", limit)
    if after is not None:
        select = select.where(id > after if order == "oldest" else id < after)
    return db.select(select.order_by(id if order == "oldest" else id.desc()).limit(limit))


def count(db: Database, table: sa.Table, conditions: Sequence[Condition]) -> int:
    return int(db.select(sa.select(sa.func.count()).select_from(table).where(*conditions))[0][0])
