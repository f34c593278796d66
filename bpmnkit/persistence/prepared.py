"""Prepared statements run straight on libpq, since a cursor's bookkeeping costs a fifth of a short round trip."""

from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from bpmnkit.ids import new_id

MOST_STATEMENTS = 500


class Prepared:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._libpq = connection.pgconn
        self._encoding = connection.info.encoding
        self._loader = Transformer(connection)
        self._names: dict[str, bytes] = {}

    def takes(self, sql: str) -> bool:
        """Nothing interrupts these calls, so they are made only outside transactions, where lock waits are bounded."""
        idle = self._libpq.transaction_status == TransactionStatus.IDLE
        return idle and (sql in self._names or len(self._names) < MOST_STATEMENTS)

    def rows(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        values = [None if value is None else self._text(value) for value in parameters]
        try:
            result = self._run(sql, values)
        except psycopg.errors.InvalidSqlStatementName:  # psycopg drops all prepared statements after a rollback
            self._names.clear()
            result = self._run(sql, values)
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def _text(self, value: object) -> bytes:
        text = str(value)
        if "\0" in text:  # libpq would cut it there
            raise psycopg.DataError("text cannot hold a NUL character")
        return text.encode(self._encoding)

    def _run(self, sql: str, values: list[Any]) -> PGresult:
        if sql not in self._names:
            name = f"bpmnkit_{new_id()}".encode()
            self._checked(self._libpq.prepare(name, sql.encode(self._encoding)))
            self._names[sql] = name
        return self._checked(self._libpq.exec_prepared(self._names[sql], values))

    def _checked(self, result: PGresult) -> PGresult:
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result, self._encoding)
        return result
