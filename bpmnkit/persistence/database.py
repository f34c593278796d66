"""Where statements run: on our own pool of connections, or inside one transaction."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from bpmnkit.errors import InvalidInput, StoreError
from bpmnkit.persistence.link import Link
from bpmnkit.persistence.sql import Query, Writes

if TYPE_CHECKING:
    from bpmnkit.persistence.pool import Pool


class Database(ABC):
    """Failures are `StoreError`, lost races `Stale`, and values that do not fit `InvalidInput`."""

    pool: "Pool"

    @abstractmethod
    def rows(self, query: Query, *parameters: Any) -> list[Any]:
        """Run a precompiled query, for plain tuples."""

    @abstractmethod
    def select(self, statement: sa.Executable) -> Sequence[Any]:
        """Run a query that is built for the occasion."""

    @abstractmethod
    def write(self, writes: Writes) -> None:
        """Apply all of the changes, or none."""

    @abstractmethod
    def transaction(self, *, shared: bool = False) -> AbstractContextManager["Transaction"]:
        """A transaction, or a savepoint in one. Only a `shared` one's connection may be given to the application."""

    @abstractmethod
    def wake(self) -> None:
        """Tell executors about new work, once it is committed."""


class Transaction(Database):
    def __init__(self, pool: "Pool", link: Link) -> None:
        self.pool = pool
        self.connection = link.connection
        self.made_work = False
        self._link = link

    def _use(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception as error:
            self.pool.reraise(error)

    def rows(self, query: Query, *parameters: Any) -> list[Any]:
        return self._use(self._link.rows, query, parameters)  # type: ignore[no-any-return]

    def select(self, statement: sa.Executable) -> Sequence[Any]:
        return self._use(self._link.select, statement)  # type: ignore[no-any-return]

    def execute(self, statement: sa.Executable) -> int:
        """Run a change that is built for the occasion, and count its rows."""
        return self._use(self.connection.execute, statement).rowcount  # type: ignore[no-any-return]

    def lock(self, name: str) -> None:
        self._use(self._link.lock, name)

    def apply(self, writes: Writes) -> None:
        """Like `write` with no savepoint: if it fails, the whole transaction must end."""
        self._use(self._link.apply, writes)
        if any(write.wakes for write in writes):
            self._note_work()

    def write(self, writes: Writes) -> None:
        with self.transaction():
            self.apply(writes)

    def wake(self) -> None:
        self._use(self._link.notify)
        self._note_work()

    def _note_work(self) -> None:
        self.made_work = True

    def transaction(self, *, shared: bool = False) -> AbstractContextManager["Transaction"]:
        return self.ending("RELEASE bpmnkit", "ROLLBACK TO bpmnkit", "RELEASE bpmnkit", begin="SAVEPOINT bpmnkit")

    @contextmanager
    def ending(self, commit: str, *rollback: str, begin: str | None) -> Iterator["Transaction"]:
        self._begin(begin)
        try:
            yield self
            self._use(self._link.command, commit)
        except BaseException:
            with suppress(StoreError):  # the first error is the one that explains
                for command in rollback:
                    self._use(self._link.command, command)
            raise

    def _begin(self, savepoint: str | None) -> None:
        self._use(self._link.command, savepoint) if savepoint else self._use(self._link.begin)


class Joined(Transaction):
    """The application's own transaction."""

    def _use(self, action: Callable[..., Any], *arguments: Any) -> Any:
        if not self.connection.in_transaction():
            if self.connection.closed:
                raise InvalidInput("the transaction has ended; call `within` anew for each one")
            self.connection.begin()  # statements go past SQLAlchemy, which must know of the transaction
        return super()._use(action, *arguments)

    def _begin(self, savepoint: str | None) -> None:
        self._use(self._link.begin)  # else SQLite would commit as the savepoint is released
        super()._begin(savepoint)

    def _note_work(self) -> None:
        # This fires just before the commit. PostgreSQL notifies after it; on SQLite, wait for its lock.
        if not self.made_work:
            sa.event.listen(self.connection, "commit", lambda _: self.pool.wake_after_writer(), once=True)
        super()._note_work()
