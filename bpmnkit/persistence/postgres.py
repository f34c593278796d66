"""PostgreSQL: a whole batch of changes is one statement, so that a commit is one round trip.

Each `Write` becomes a CTE that takes its rows from one JSON parameter. Updates and deletes look their rows up by
key in that JSON instead of joining it, so no statistics, however outdated, can lead to a bad plan.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from msgspec import json
from sqlalchemy.dialects import postgresql

from bpmnkit.errors import Conflict, InvalidInput, StoreError
from bpmnkit.persistence import tables
from bpmnkit.persistence.link import Link, Raced
from bpmnkit.persistence.sql import Insert, Query, Write, Writes, render

if TYPE_CHECKING:
    from bpmnkit.persistence.prepared import Prepared

CHANNEL = "bpmnkit"
_DIALECT = postgresql.dialect(paramstyle="named")  # type: ignore[no-untyped-call]
_RACES = {"BK001", "23505", "40P01", "55P03"}  # a missed guard, a taken key, a deadlock, a lock held too long

SETUP = (
    # Only an error can undo a statement that commits by itself.
    """CREATE OR REPLACE FUNCTION bpmnkit_expect(holds boolean) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        IF NOT holds THEN RAISE 'bpmnkit: another step was first; this one is replayed' USING ERRCODE = 'BK001'; END IF;
        RETURN holds;
    END $$""",
    "ALTER TABLE bpmnkit_instances SET (fillfactor = 70)",  # room for updates that touch no index
    "ALTER TABLE bpmnkit_jobs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)",
)

# For our own connections. A plan that was prepared while a table was small must still use its index later.
# A group commit must not wait for one locked row. A worker that freezes inside a claim must not keep its locks.
_SESSION = (
    "SET enable_seqscan = off; SET jit = off; SET lock_timeout = '250ms'; "
    "SET idle_in_transaction_session_timeout = '30s'"
)
# A host that vanishes without closing its connections is noticed within half a minute.
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}


def create_engine(url: sa.URL) -> sa.Engine:
    if url.drivername in ("postgres", "postgresql") or "async" in url.drivername:  # our own calls block
        url = url.set(drivername="postgresql+psycopg")
    url = url.set(query={**_PATIENCE, **url.query})
    unprepared = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}  # poolers may not follow
    try:
        return sa.create_engine(url, pool_pre_ping=True, max_overflow=25, connect_args=unprepared)
    except ImportError as error:
        package = "'bpmnkit[postgres]'" if unprepared else url.get_driver_name()
        raise StoreError(f"the PostgreSQL driver is missing; run: pip install {package}") from error


@lru_cache(maxsize=1024)
def _query_sql(query: Query) -> str:
    return render(query.statement, _DIALECT, lambda name: f"${query.parameters.index(name) + 1}")


@cache
def _write_sql(write: Write) -> str:
    """With `$0` for its rows: a JSON array for an insert, else a JSON object by key."""
    table, names = write.table, write.parameters

    def field(row: str, name: str) -> str:
        text = f"({row} ->> {names.index(name)})"
        typed = name in table.c and not isinstance(table.c[name].type, sa.Text)
        return f"CAST({text} AS {table.c[name].type.compile(_DIALECT)})" if typed else text

    if isinstance(write, Insert):
        columns = ", ".join(map(_DIALECT.identifier_preparer.quote, names))
        values = ", ".join(field("r", name) for name in names)
        conflict = " ON CONFLICT DO NOTHING" if write.ignore else ""
        return f"INSERT INTO {table.name} ({columns}) SELECT {values} FROM jsonb_array_elements($0::jsonb) r{conflict}"
    key = f"{table.name}.{names[0]}"
    statement = write.statement.where(sa.text(f"{key} = ANY(ARRAY(SELECT jsonb_object_keys(@_rows@)))"))
    row = f"$0::jsonb -> {key}"
    return render(statement, _DIALECT, lambda name: "$0::jsonb" if name == "_rows" else field(row, name))


@lru_cache(maxsize=1024)
def _batch_sql(writes: frozenset[Write]) -> tuple[str, list[Write]]:
    """The guards run first, and instances before other tables, so that all commits lock in the same order."""
    ordered = sorted(writes, key=lambda write: (write.table is not tables.core.instances, write.table.name, id(write)))
    steps, checks, number = [], [], 0
    for write in ordered:
        number += 1
        sql = _write_sql(write).replace("$0", f"${number}")
        steps.append(f"w{number} AS ({sql}{' RETURNING 1' if write.guard else ''})")
        if write.guard:
            checks.append(f"bpmnkit_expect((SELECT count(*) FROM w{number}) = ${number + 1}::bigint)")
            number += 1
    if any(write.wakes for write in ordered):
        checks.append(f"pg_notify('{CHANNEL}', '')")
    return f"WITH {', '.join(steps)} SELECT {', '.join(checks) or 1}", ordered


@lru_cache(maxsize=1024)
def _portable(sql: str) -> str:
    return re.sub(r"\$(\d+)", r"%(\1)s", sql.replace("%", "%%"))


def _state(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""


class PostgresLink(Link):
    """Synchronous psycopg is driven directly. Other drivers go through SQLAlchemy."""

    def __init__(self, connection: sa.Connection, own: bool) -> None:
        super().__init__(connection)
        self._own = own
        self._cursor: Any = None
        self._prepared: Prepared | None = None  # where no pooler stands between, so that the session's state lasts
        if connection.dialect.driver == "psycopg" and not connection.dialect.is_async:
            from psycopg import Cursor, RawCursor
            from psycopg.rows import tuple_row

            driver: Any = connection.connection.dbapi_connection
            if own or driver.cursor_factory is Cursor:  # another may be there to keep statements unprepared
                self._cursor = RawCursor(driver, row_factory=tuple_row)
            if own:
                self._set_up_session(driver)

    def _set_up_session(self, driver: Any) -> None:
        from bpmnkit.persistence.prepared import Prepared

        driver.prepare_threshold = None
        if self._cursor.execute("SELECT pg_backend_pid()").fetchone()[0] == driver.info.backend_pid:
            self._prepared = Prepared(driver)
            self._cursor.execute(_SESSION)
            driver.prepare_threshold, driver.prepared_max = 2, 500

    def _execute(self, sql: str, parameters: Sequence[Any]) -> Any:
        if self._cursor is not None and (self._own or not self._cursor.connection.closed):  # SQLAlchemy may reconnect
            return self._execute_directly(sql, parameters)
        if self.connection.dialect.paramstyle == "numeric_dollar":  # asyncpg
            return self.connection.exec_driver_sql(sql, tuple(parameters))
        return self.connection.exec_driver_sql(_portable(sql), {str(n): p for n, p in enumerate(parameters, 1)})

    def _execute_directly(self, sql: str, parameters: Sequence[Any]) -> Any:
        try:
            return self._cursor.execute(sql, parameters)
        except Exception as error:
            if self._cursor.connection.broken and not self._own:
                self.connection.invalidate(error)  # else SQLAlchemy's rollback would fail too, and hide this error
            raise

    def rows(self, query: Query, parameters: Sequence[Any]) -> list[Any]:
        return self._rows(_query_sql(query), parameters)

    def _rows(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        if self._prepared and self._prepared.takes(sql):
            return self._prepared.rows(sql, parameters)
        return self._execute(sql, parameters).fetchall()  # type: ignore[no-any-return]

    def command(self, sql: str) -> None:
        self._execute(sql, ())

    def begin(self) -> None:
        if self._own:
            self.command("BEGIN; SET LOCAL lock_timeout = 0")

    def apply(self, writes: Writes) -> None:
        sql, ordered = _batch_sql(frozenset(writes))
        parameters: list[Any] = []
        for write in ordered:
            rows = writes[write]
            parameters.append(json.encode(rows if isinstance(write, Insert) else {r[0]: r for r in rows}).decode())
            if write.guard:
                parameters.append(len(rows))
        self._rows(sql, parameters)

    commit = apply

    def lock(self, name: str) -> None:
        self._execute("SELECT pg_advisory_xact_lock(hashtext($1::text))", [f"bpmnkit {name}"])

    def notify(self) -> None:
        self.command(f"NOTIFY {CHANNEL}")

    def notifications(self) -> Iterator[bool]:
        if self._prepared:
            self.command(f"LISTEN {CHANNEL}")
            yield True  # for what was committed while nobody listened
            while True:
                yield bool(list(self._cursor.connection.notifies(timeout=1, stop_after=1)))

    @staticmethod
    def is_outage(error: BaseException) -> bool:
        return _state(error).startswith(("08", "53", "57P", "40P"))

    @staticmethod
    def explain(error: BaseException) -> BaseException | None:
        if not re.search("psycopg|asyncpg", type(error).__module__) and not isinstance(error, UnicodeEncodeError):
            return None
        state = _state(error)
        cause = str(error).strip().partition("\n")[0]
        if state in _RACES:
            return Raced()
        if state == "40001":
            return Conflict(f"the transaction's snapshot is out of date, so it must be run again: {cause}")
        if state.startswith(("22", "23", "54")) or type(error).__name__ in ("DataError", "UnicodeEncodeError"):
            return InvalidInput(f"the database cannot hold a value: {cause}")
        return StoreError(f"PostgreSQL failed: {cause}")
