"""One connection, behind the few operations in which the two databases differ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from bpmnkit.errors import Conflict
from bpmnkit.persistence.sql import Query, Writes
from bpmnkit.runtime.step import Stale


class Raced(Stale, Conflict):
    """A write lost a race. A step is replayed; any other caller sees a `Conflict`."""

    def __init__(self) -> None:
        super().__init__("another change to the same rows was first; try again")


class Link(ABC):
    """Its methods raise the driver's errors; `explain` turns those into ours."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.broken = False

    def select(self, statement: sa.Executable) -> Sequence[Any]:
        return self.connection.execute(statement).all()

    def close(self) -> None:
        self.broken = True
        with suppress(sa.exc.SQLAlchemyError):
            pooled = self.connection.connection
            if pooled.is_detached and (driver := pooled.dbapi_connection):
                self.connection.invalidate()  # it may be dead, so spare it the rollback of a plain close
                driver.close()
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

    def notify(self) -> None:  # noqa: B027
        """Ring other processes' doorbells when this transaction commits, where the database can."""

    def notifications(self) -> Iterator[bool]:
        """At least once a second, whether another connection has rung. Nothing where it cannot listen."""
        return iter(())

    @staticmethod
    @abstractmethod
    def is_outage(error: BaseException) -> bool:
        """Whether a driver's error blames the database's condition, and not the statement."""

    @staticmethod
    @abstractmethod
    def explain(error: BaseException) -> BaseException | None:
        """What to raise in place of a driver's error; None if it is not one."""
