"""The conventions that all tables follow.

Times are microseconds since 1970. A table whose rows are updated has one text key, which is what lets a batch of
changes go to PostgreSQL as one statement.
"""

from typing import Any

from sqlalchemy import Column, ColumnElement, Index, MetaData, Table, Text, literal_column
from sqlalchemy.schema import SchemaItem

metadata = MetaData()

# Compared byte by byte on both databases, so that ids sort by age and a prefix is a range.
Key = Text().with_variant(Text(collation="C"), "postgresql")


def table(name: str, *items: SchemaItem) -> Table:
    """Prefixed, so that it can live in the application's database."""
    return Table(f"bpmnkit_{name}", metadata, *items, sqlite_with_rowid=False)


def wide_table(name: str, *items: SchemaItem) -> Table:
    """For rows that hold a document. SQLite keeps them out of the key's tree, where each would spill onto a page."""
    return Table(f"bpmnkit_{name}", metadata, *items)


def key(name: str = "id") -> Column[str]:
    return Column(name, Key, primary_key=True)


def required(name: str, type_: Any = Key) -> Column[Any]:
    return Column(name, type_, nullable=False)


def index(name: str, *columns: Any, where: ColumnElement[bool] | None = None) -> Index:
    return Index(f"bpmnkit_{name}", *columns, sqlite_where=where, postgresql_where=where)


def word(text: str) -> ColumnElement[str]:
    """One of our own constants, written into the SQL, since a partial index cannot match a parameter."""
    return literal_column(f"'{text}'", Text)
