"""SQLite: write-ahead log, full sync, and transactions that take the write lock as they begin."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.pool import ConnectionPoolEntry

from bpmnkit.errors import InvalidInput, StoreError
from bpmnkit.persistence.link import Link, Raced
from bpmnkit.persistence.sql import Insert, Query, Write, Writes, param, render

T = TypeVar("T")

BUSY_SECONDS = 30
_PATIENCE = "bpmnkit.patience"
_PRAGMAS = (
    "page_size=2048",  # of a new file: half the usual, as a commit writes a page for each index that it touches
    "wal_autocheckpoint=2000",  # pages, which keeps the log at its usual size
    "journal_mode=WAL",
    "synchronous=FULL",
)
_DIALECT = sqlite.dialect()


def in_memory(url: sa.URL) -> bool:
    return url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:")


def create_engine(url: sa.URL) -> sa.Engine:
    options = {"check_same_thread": False, "timeout": 0, "cached_statements": 512}
    if in_memory(url):
        return sa.create_engine(url, connect_args=options, poolclass=sa.StaticPool)
    engine = sa.create_engine(url, connect_args=options)
    sa.event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, entry: ConnectionPoolEntry) -> None:
    for pragma in _PRAGMAS:
        _insist(BUSY_SECONDS, connection.execute, f"PRAGMA {pragma}")
    entry.info[_PATIENCE] = BUSY_SECONDS


def _insist(seconds: float, action: Callable[..., T], *arguments: Any) -> T:
    """Try every millisecond while the file is busy.

    SQLite's own wait slows down to ten tries a second, so that whoever has waited longest is the least likely to get
    the lock. On a busy file that takes seconds, in which leases run out.
    """
    deadline = None
    while True:
        try:
            return action(*arguments)
        except (sqlite3.OperationalError, sa.exc.OperationalError) as error:
            deadline = deadline or time.monotonic() + seconds
            if _code(getattr(error, "orig", error)) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
            time.sleep(0.001)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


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
        self._patience: float = pooled.info.get(_PATIENCE, 0)  # the application's connection waits by its own timeout

    def rows(self, query: Query, parameters: Sequence[Any]) -> list[Any]:
        _insist(self._patience, self._cursor.execute, _query_sql(query), parameters)
        return self._cursor.fetchall()

    def select(self, statement: sa.Executable) -> Sequence[Any]:
        return _insist(self._patience, super().select, statement)

    def command(self, sql: str) -> None:
        self._cursor.execute(sql)

    def begin(self) -> None:
        if not self._driver.in_transaction:
            _insist(self._patience, self._cursor.execute, "BEGIN IMMEDIATE")

    def apply(self, writes: Writes) -> None:
        for write, rows in writes.items():
            self._cursor.executemany(_write_sql(write), rows)
            if write.guard and self._cursor.rowcount != len(rows):
                raise Raced

    def commit(self, writes: Writes) -> None:
        _insist(self._patience, self._cursor.execute, "BEGIN IMMEDIATE")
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
        return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

    @staticmethod
    def explain(error: BaseException) -> BaseException | None:
        if isinstance(error, sqlite3.IntegrityError) and "UNIQUE" in str(error):
            return Raced()
        if isinstance(error, sqlite3.DataError | sqlite3.IntegrityError | OverflowError | UnicodeEncodeError):
            return InvalidInput(f"the database cannot hold a value: {error}")
        if _code(error) == sqlite3.SQLITE_BUSY:
            return StoreError(f"SQLite failed: {error}; if the open transaction is your own, use `engine.within`")
        return StoreError(f"SQLite failed: {error}") if isinstance(error, sqlite3.Error) else None
