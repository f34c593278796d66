"""One connection, behind the few operations in which the two databases differ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from bpmnkit.persistence.sql import Query, Writes


class Link(ABC):
    """Its methods raise the driver's errors; `explain` turns those into ours."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.broken = False

    def select(self, statement: sa.Executable) -> Sequence[sa.Row[Any]]:
        return self.connection.execute(statement).all()

    def close(self) -> None:
        self.broken = True
        with suppress(sa.exc.SQLAlchemyError):
            self.connection.close()

    @abstractmethod
    def rows(self, query: Query, parameters: Sequence[Any]) -> list[Any]: ...

    @abstractmethod
    def command(self, sql: str) -> None: ...

    @abstractmethod
    def begin(self) -> None:
        """Make sure that a transaction that can write is open."""

    @abstractmethod
    def apply(self, writes: Writes) -> None:
        """Write inside an open transaction, which must be rolled back if this fails."""

    @abstractmethod
    def commit(self, writes: Writes) -> None:
        """Write as a transaction of its own."""

    @abstractmethod
    def lock(self, name: str) -> None:
        """Until this transaction ends, keep out others that ask for the same lock."""

    @staticmethod
    @abstractmethod
    def explain(error: BaseException) -> BaseException | None:
        """What to raise in place of a driver's error; None if it is not one."""
