"""Our own connections, on which each write is a transaction."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from queue import SimpleQueue
from typing import Any, NoReturn

import sqlalchemy as sa

from bpmnkit.errors import InvalidInput, StoreError
from bpmnkit.persistence import sqlite
from bpmnkit.persistence.commit_queue import Commit, CommitQueue
from bpmnkit.persistence.database import Database, Joined, Transaction
from bpmnkit.persistence.doorbell import Doorbell
from bpmnkit.persistence.link import Link
from bpmnkit.persistence.sql import Query, Writes
from bpmnkit.persistence.targets import Target, open_target
from bpmnkit.runtime.step import Stale

CONNECTIONS = 10  # statements are short and no handler holds one, so a few serve any number of threads


class Pool(Database):
    def __init__(self, target: Target) -> None:
        self.pool = self
        self.engine, self._link_type = open_target(target)
        self._borrowed = self.engine is target
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.in_memory = sqlite.in_memory(self.engine.url)
        self._idle: list[Link] = []
        self._reset()
        _pools.add(self)

    def _reset(self) -> None:
        self.doorbell = Doorbell(None if self.is_sqlite else self.connect)
        self._permits: SimpleQueue[None] = SimpleQueue()
        for _ in range(CONNECTIONS):
            self._permits.put(None)
        # SQLite has one writer. Waiting here is fair and immediate, where its own busy handler sleeps and polls.
        self._writer = threading.RLock()
        self._commits = CommitQueue(self._commit_together) if self.is_sqlite and not self.in_memory else None

    def connect(self) -> Link:
        """A connection that is the caller's to close."""
        connection = self.engine.connect()
        if not self.is_sqlite:
            connection.execution_options(isolation_level="AUTOCOMMIT")
        if not self.in_memory:
            connection.detach()
        link: Link = self._link_type(connection, True)
        return link

    def _use(self, action: Callable[..., Any], writing: bool, *arguments: Any) -> Any:
        link = self._take(writing)
        try:
            return action(link, *arguments)
        except Exception as error:
            self._fail(error, link)
        finally:
            self._give_back(link, writing)

    def _take(self, writing: bool) -> Link:
        if self.in_memory or (writing and self.is_sqlite):
            self._lock()
        self._permits.get()
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self.connect()
        except BaseException as error:
            self._give_back(None, writing)
            self.reraise(error)

    def _lock(self) -> None:
        if not self._writer.acquire(timeout=sqlite.BUSY_SECONDS):
            raise StoreError(
                f"SQLite's write lock was not free within {sqlite.BUSY_SECONDS} s; another thread holds it"
            )

    def _give_back(self, link: Link | None, writing: bool) -> None:
        if link is not None and not link.broken:
            self._idle.append(link)
        self._permits.put(None)
        if self.in_memory or (writing and self.is_sqlite):
            self._writer.release()

    def _fail(self, error: Exception, link: Link) -> NoReturn:
        try:
            self.reraise(error)
        except StoreError:
            if not self.is_sqlite:  # if the server went away, it took the idle connections with it
                link.close()
                self._close_idle()
            raise

    def reraise(self, error: BaseException) -> NoReturn:
        ours = self._link_type.explain(error.orig or error if isinstance(error, sa.exc.StatementError) else error)
        if ours is None:
            raise error
        raise ours from error

    def _read(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._use(action, False, *arguments)
        except StoreError:  # a connection that died while idle shows it only now, and reading twice does no harm
            return self._use(action, False, *arguments)

    def rows(self, query: Query, *parameters: Any) -> list[Any]:
        return self._read(self._link_type.rows, query, parameters)  # type: ignore[no-any-return]

    def select(self, statement: sa.Executable) -> Sequence[Any]:
        return self._read(self._link_type.select, statement)  # type: ignore[no-any-return]

    def write(self, writes: Writes) -> None:
        if self._commits is None:
            self._use(self._link_type.commit, True, writes)
        else:
            self._commits.write(writes)
        if self.doorbell.listeners and any(write.wakes for write in writes):
            self.wake()

    def _commit_together(self, group: Sequence[Commit]) -> None:
        if len(group) == 1:
            self._use(self._link_type.commit, True, group[0].writes)
            return
        with self._own_transaction() as transaction:
            for commit in group:
                try:
                    transaction.write(commit.writes)
                except (Stale, InvalidInput) as error:
                    commit.error = error

    def listening(self, listener: Callable[[], None]) -> AbstractContextManager[None]:
        return self.doorbell.listening(listener)

    def wake(self) -> None:
        self.doorbell.ring()

    def wake_after_writer(self) -> None:
        """Wake executors once the application's transaction, which is about to commit, has let go of SQLite."""
        if self.doorbell.listeners and self.is_sqlite:
            threading.Thread(target=self._wait_for_writer, name="bpmnkit-wake", daemon=True).start()
        self.wake()

    def _wait_for_writer(self) -> None:
        with suppress(StoreError), self.transaction() as transaction:
            transaction.wake()

    def is_outage(self, error: BaseException | None) -> bool:
        """Whether a statement of the application's failed because the database was away, or full."""
        return isinstance(error, sa.exc.DBAPIError) and (
            error.connection_invalidated or self._link_type.is_outage(error.orig)
        )

    def transaction(self, *, shared: bool = False) -> AbstractContextManager["Transaction"]:
        return self._shared_transaction() if shared else self._own_transaction()

    @contextmanager
    def _own_transaction(self) -> Iterator["Transaction"]:
        link = self._take(True)
        try:
            with Transaction(self, link).ending("COMMIT", "ROLLBACK", begin=None) as transaction:
                yield transaction
        except StoreError as error:
            self._fail(error, link)
        finally:
            self._give_back(link, True)
        if transaction.made_work:
            self.wake()

    @contextmanager
    def _shared_transaction(self) -> Iterator["Transaction"]:
        if self.is_sqlite:
            self._lock()
        try:
            with self.engine.begin() as connection:
                link = self._link_type(connection, False)
                link.begin()
                yield (transaction := Transaction(self, link))
        except Exception as error:
            self.reraise(error)
        finally:
            if self.is_sqlite:
                self._writer.release()
        if transaction.made_work:
            self.wake()

    def join(self, connection: sa.Connection) -> "Transaction":
        """Work inside the application's transaction, which the application ends."""
        if connection.dialect.name != self.engine.dialect.name:
            raise InvalidInput(f"the engine's store is {self.engine.dialect.name}, not {connection.dialect.name}")
        if connection.get_execution_options().get("isolation_level") == "AUTOCOMMIT":
            raise InvalidInput("the connection is in autocommit mode, so it has no transaction to join")
        return Joined(self, self._link_type(connection, False))

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._close_idle()
        if not self._borrowed:
            self.engine.dispose()


_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


def _before_fork() -> None:
    for pool in _pools:
        if not pool.in_memory:
            pool.close()


def _after_fork() -> None:
    for pool in _pools:
        pool._reset()
        if not pool.in_memory:
            pool._idle.clear()
            pool.engine.dispose(close=False)


# A connection must not cross a fork. Both sides open new ones as they need them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
