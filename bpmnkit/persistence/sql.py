"""Statements that are written once in SQLAlchemy Core, compiled once, and then run on the driver.

Going through SQLAlchemy for each execution would cost more than the database does.

A statement leaves the planner one way to each table: see `unindexed`, `probe`, `found_by` and `looked_up`. SQLite
has no statistics to choose by. PostgreSQL's say that a queue is empty if it was at the last vacuum, and then reading
all of it, even once for each row of another table, looks as cheap as one lookup.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_MARK = re.compile(r"@(\w+)@")


def param(name: str, type_: Any = None) -> sa.ColumnElement[Any]:
    """A parameter. Give the type of one that is not text, unless it is named after a column."""
    mark: sa.ColumnElement[Any] = sa.literal_column(f"@{name}@")
    return mark if type_ is None else sa.cast(mark, type_)


def render(statement: sa.ClauseElement, dialect: sa.Dialect, placeholder: Callable[[str], str]) -> str:
    text = str(statement.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
    return _MARK.sub(lambda mark: placeholder(mark[1]), text)


class Query:
    """A statement that returns rows, with the names of its parameters in the order that they are passed."""

    def __init__(self, statement: sa.ClauseElement, *parameters: str) -> None:
        self.statement = statement
        self.parameters = parameters


class Write:
    """One kind of change to one table, applied to many rows at once. Each row is a tuple of `parameters`.

    A commit may touch a stored row through one `Write` only, and only once. If a `guard` misses any of its rows,
    the whole commit is undone and `Stale` is raised.
    """

    wakes = False

    def __init__(self, table: sa.Table, parameters: Sequence[str], statement: Any, guard: bool = False) -> None:
        self.table = table
        self.parameters = tuple(parameters)
        self.statement = statement
        self.guard = guard

    def waking(self) -> Self:
        """Mark this as making work for executors, so that they are told when it commits."""
        self.wakes = True
        return self


class Insert(Write):
    """Adds rows of all the table's columns. A key that is taken raises `Stale`, or with `ignore` drops the row."""

    def __init__(self, table: sa.Table, *, ignore: bool = False) -> None:
        names = table.c.keys()
        super().__init__(table, names, table.insert().values({name: param(name) for name in names}).inline())
        self.ignore = ignore


class Update(Write):
    """Finds rows by the first parameter, and sets the others that are named after columns, and `values`."""

    def __init__(
        self, table: sa.Table, *parameters: str, where: Any = True, guard: bool = False, **values: Any
    ) -> None:
        values = {name: param(name) for name in parameters[1:] if name in table.c} | values
        super().__init__(table, parameters, table.update().where(unindexed(where)).values(values), guard)


class Delete(Write):
    """Finds rows by the first parameter."""

    def __init__(self, table: sa.Table, *parameters: str, where: Any = True, guard: bool = False) -> None:
        super().__init__(table, parameters, table.delete().where(unindexed(where)), guard)


Writes = dict[Write, list[Any]]


def starting_with(column: sa.ColumnElement[Any], prefix: str | sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Keys are ASCII below the tilde, so a prefix is a range of the index."""
    return sa.and_(column >= prefix, column < sa.type_coerce(prefix, sa.Text) + "~")


def unindexed(*conditions: Any) -> sa.ColumnElement[bool]:
    """Conditions that only filter the rows that others have found."""
    return sa.func.coalesce(sa.and_(*conditions), sa.false(), type_=sa.Boolean)


def probe(column: sa.ColumnElement[Any], *conditions: Any) -> sa.ColumnElement[bool]:
    """Like EXISTS, but it stays one lookup in the column's table for each outer row, and never becomes a join."""
    return sa.select(column).where(*conditions).limit(1).scalar_subquery().is_not(None)


class found_by(FunctionElement[bool]):
    """`found_by(column, subquery)`: like IN, but the subquery runs once, and first."""

    inherit_cache = True


class looked_up(FunctionElement[bool]):
    """`looked_up(column, other)`: a join's equality, in which the other's table is read first.

    Any further condition on the column's table that an index could serve must be `unindexed`.
    """

    inherit_cache = True


class among(FunctionElement[bool]):
    """`among(column, array)`: whether a text column is in a JSON array, which is one parameter at any length."""

    inherit_cache = True


class database_time(FunctionElement[int]):
    """Microseconds since 1970 by the database's clock, which all workers share."""

    inherit_cache = True
    type = sa.BigInteger()


def _spell(function: type[FunctionElement[Any]], **templates: str) -> None:
    @compiles(function)
    def compile_(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        return templates[compiler.dialect.name].format(*(compiler.process(c, **options) for c in element.clauses))


_spell(found_by, sqlite="({} IN {})", postgresql="({} = ANY(ARRAY{}))")
_spell(looked_up, sqlite="({} = +{})", postgresql="({} = ANY(ARRAY[{}]))")
_spell(
    among,
    sqlite="({} IN (SELECT value FROM json_each({})))",
    postgresql="({} = ANY(ARRAY(SELECT jsonb_array_elements_text(CAST({} AS jsonb)))))",
)
_spell(
    database_time,
    sqlite="CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)",
    postgresql="CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)",
)
