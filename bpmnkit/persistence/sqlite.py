"""SQLite: write-ahead log, full sync, and transactions that take the write lock as they begin."""

import sqlite3
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from bpmnkit.errors import InvalidInput, StoreError
from bpmnkit.persistence.link import Link, Raced
from bpmnkit.persistence.sql import Insert, Query, Write, Writes, param, render

BUSY_SECONDS = 30
_PAGE_BYTES = 2048  # half the usual, since a commit writes a whole page for each table and index that it touches
_LOG_BYTES = 4_096_000  # SQLite's usual size, which it counts in pages
_DIALECT = sqlite.dialect()


def in_memory(url: sa.URL) -> bool:
    return url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:")


def create_engine(url: sa.URL) -> sa.Engine:
    options = {"check_same_thread": False, "timeout": BUSY_SECONDS, "cached_statements": 512}
    if in_memory(url):
        return sa.create_engine(url, connect_args=options, poolclass=sa.StaticPool)
    engine = sa.create_engine(url, connect_args=options)
    sa.event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute(f"PRAGMA page_size={_PAGE_BYTES}")  # only a new file takes it
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:  # this pragma does not wait for others who open a new file
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute(f"PRAGMA wal_autocheckpoint={_LOG_BYTES // _PAGE_BYTES}")


def _numbered(statement: Any, names: Sequence[str]) -> str:
    return render(statement, _DIALECT, lambda name: f"?{names.index(name) + 1}")


@lru_cache(maxsize=1024)
def _query_sql(query: Query) -> str:
    return _numbered(query.statement, query.parameters)


@cache
def _write_sql(write: Write) -> str:
    if isinstance(write, Insert):
        return _numbered(write.statement, write.parameters) + (" ON CONFLICT DO NOTHING" if write.ignore else "")
    key = write.parameters[0]
    return _numbered(write.statement.where(write.table.c[key] == param(key)), write.parameters)


class SqliteLink(Link):
    def __init__(self, connection: sa.Connection, own: bool) -> None:
        super().__init__(connection)
        pooled: Any = connection.connection  # with aiosqlite, an adapter, whose `execute` returns nothing
        self._driver: sqlite3.Connection = pooled.driver_connection or pooled.dbapi_connection
        self._cursor: sqlite3.Cursor = pooled.cursor()

    def rows(self, query: Query, parameters: Sequence[Any]) -> list[Any]:
        self._cursor.execute(_query_sql(query), parameters)
        return self._cursor.fetchall()

    def command(self, sql: str) -> None:
        self._cursor.execute(sql)

    def begin(self) -> None:
        if not self._driver.in_transaction:
            self._cursor.execute("BEGIN IMMEDIATE")

    def apply(self, writes: Writes) -> None:
        for write, rows in writes.items():
            self._cursor.executemany(_write_sql(write), rows)
            if write.guard and self._cursor.rowcount != len(rows):
                raise Raced

    def commit(self, writes: Writes) -> None:
        self._cursor.execute("BEGIN IMMEDIATE")
        try:
            self.apply(writes)
            self._cursor.execute("COMMIT")
        except BaseException:
            self._driver.rollback()
            raise

    def lock(self, name: str) -> None:
        """There is only one writer at a time."""

    @staticmethod
    def is_outage(error: BaseException) -> bool:
        codes = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in codes

    @staticmethod
    def explain(error: BaseException) -> BaseException | None:
        if isinstance(error, sqlite3.IntegrityError) and "UNIQUE" in str(error):
            return Raced()
        if isinstance(error, sqlite3.DataError | sqlite3.IntegrityError | OverflowError | UnicodeEncodeError):
            return InvalidInput(f"the database cannot hold a value: {error}")
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            return StoreError(f"SQLite failed: {error}; if the open transaction is your own, use `engine.within`")
        return StoreError(f"SQLite failed: {error}") if isinstance(error, sqlite3.Error) else None
