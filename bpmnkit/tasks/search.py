"""From filters to SQL.

A search is a `Shape`, which holds only the names of its parameters, so that each shape is compiled once. It names
the index that leads, and hides the others.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from bpmnkit.persistence.sql import Query, among, found_by, param, unindexed
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import definitions, instances
from bpmnkit.persistence.tables.tasks import task_queues, tasks
from bpmnkit.tasks.queues import NEVER

Test = tuple[Any, ...]  # an operator and its operands, which are tests, or names of columns and parameters
Condition = sa.ColumnElement[bool]

_t, _q = tasks.c, task_queues.c
_RANKS: dict[str, tuple[sa.ColumnElement[int], ...]] = {
    "priority": (-_t.priority,),
    "due": (sa.func.coalesce(_t.due_at, NEVER),),
    "urgency": (sa.func.coalesce(_t.deadline, NEVER), -_t.priority),
}
_TEMPLATES = {
    ("overlaps", "sqlite"): "EXISTS (SELECT 1 FROM json_each({}) WHERE value IN (SELECT value FROM json_each({})))",
    ("overlaps", "postgresql"): "jsonb_exists_any({}::jsonb, ARRAY(SELECT jsonb_array_elements_text({}::jsonb)))",
    ("field", "sqlite"): "coalesce((SELECT value FROM json_each({}) WHERE key = {}), '')",
    ("field", "postgresql"): "coalesce({}::jsonb ->> {}::text, '')",
}


class Shape(NamedTuple):
    tests: tuple[Test, ...]
    queues: tuple[bool, ...]  # for each, whether its own order is the one asked for, so that its head is enough
    order: str
    parameters: tuple[str, ...]


class _spelled(FunctionElement[Any]):
    """What the two databases spell differently. The first argument names the template."""

    inherit_cache = True


@compiles(_spelled)
def _spell(element: _spelled, compiler: SQLCompiler, **options: Any) -> str:
    name, *operands = (compiler.process(clause, **options) for clause in element.clauses)
    return f"({_TEMPLATES[name, compiler.dialect.name].format(*operands)})"


def _sql(name: str, *operands: Any) -> sa.ColumnElement[Any]:
    return _spelled(sa.literal_column(name), *operands)


def _number(name: str) -> sa.ColumnElement[int]:
    return param(name, sa.BigInteger)


def _condition(test: Test) -> Condition:
    match test:
        case ("all", *parts):
            return sa.and_(sa.true(), *map(_condition, parts))
        case ("any", *parts):
            return sa.or_(sa.false(), *map(_condition, parts))
        case ("not", part):
            return sa.not_(_condition(part))
        case ("attribute", name, values):
            return among(_sql("field", _t.attributes, param(name)), param(values))
        case ("roles", roles):
            return _sql("overlaps", _t.audience, param(roles))
        case ("is", column, value):
            return _t[column] == param(value)
        case ("in", column, values):
            return among(_t[column], param(values))
        case ("in, unindexed", column, values):
            return unindexed(among(_t[column], param(values)))
        case ("after", order):
            return _after(order)
    return _FIXED[test[0]]


_OF_KEY = sa.select(instances.c.id).where(instances.c.business_key == param("business_key"))
_OF_PROCESS = sa.select(definitions.c.id).where(definitions.c.process == param("process"))
_FIXED: dict[str, Condition] = {
    "open": _t.ended_at.is_(None),
    "open, unindexed": _t.status.in_([word("pending"), word("claimed")]),
    "unassigned": _t.assignee.is_(None),
    "due_after": _t.due_at >= _number("due_after"),
    "due_before": _t.due_at < _number("due_before"),
    "business_key": found_by(_t.instance_id, _OF_KEY.scalar_subquery()),
    "process": found_by(_t.definition_id, _OF_PROCESS.scalar_subquery()),
}


def ranks_of(order: str) -> list[str]:
    """The names of what an order sorts by before the id, as columns and as a cursor's parameters."""
    return [f"rank{number}" for number in range(len(_RANKS.get(order, ())))]


def _after(order: str) -> Condition:
    if order in _RANKS:
        return sa.tuple_(*_RANKS[order], _t.id) > sa.tuple_(*map(_number, ranks_of(order)), param("after"))
    return _t.id > param("after") if order == "oldest" else _t.id < param("after")


def _conditions(shape: Shape) -> list[Condition]:
    conditions = [_condition(test) for test in shape.tests]
    if not shape.queues:
        return conditions
    members = [_members(number, conditions if head else None) for number, head in enumerate(shape.queues)]
    return [found_by(_t.id, sa.union_all(*members).scalar_subquery()), *conditions]


def _members(number: int, conditions: list[Condition] | None) -> sa.Select[Any]:
    """The ids in one queue or, given the conditions, just the first that meet them."""
    select = sa.select(_q.task_id).where(_q.id > param(f"from{number}"), _q.id < param(f"to{number}"))
    if conditions is None:
        return select
    fits = sa.select(_t.id).where(_t.id == _q.task_id, *conditions).correlate(task_queues).scalar_subquery()
    head = select.where(fits.is_not(None)).order_by(_q.id).limit(_number("reach")).subquery()
    return sa.select(head.c.task_id)


def _page(shape: Shape, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    ranks = map(sa.label, ranks_of(shape.order), _RANKS.get(shape.order, ()))
    select = sa.select(_t.id, *columns, *ranks).where(*_conditions(shape))
    if "limit" in shape.parameters:
        select = select.limit(_number("limit")).offset(_number("offset"))
    return select.order_by(*_order(shape.order, select.selected_columns))


def _order(order: str, columns: Any) -> list[Any]:
    return [*(columns[rank] for rank in ranks_of(order)), columns.id.desc() if order == "newest" else columns.id]


@lru_cache(maxsize=512)
def listing(shape: Shape) -> Query:
    """For each task its state, and its instance's business key and whether that is suspended."""
    page = _page(shape, _t.state, _t.instance_id).subquery("page")
    facts = (
        sa.select(column).where(instances.c.id == page.c.instance_id).scalar_subquery()
        for column in (instances.c.business_key, instances.c.suspended)
    )
    return Query(sa.select(page.c.state, *facts).order_by(*_order(shape.order, page.c)), *shape.parameters)


@lru_cache(maxsize=512)
def versions(shape: Shape) -> Query:
    return Query(_page(shape, _t.version), *shape.parameters)


@lru_cache(maxsize=512)
def counting(shape: Shape) -> Query:
    return Query(sa.select(sa.func.count()).select_from(tasks).where(*_conditions(shape)), *shape.parameters)
