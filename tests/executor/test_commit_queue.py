"""Threads that wait for SQLite's one writer commit together, and each still gets its own outcome."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bpmnkit import Engine, StoreError
from bpmnkit.persistence.link import Raced
from bpmnkit.persistence.sql import Insert
from bpmnkit.persistence.tables.core import blobs
from tests.executor.support import eventually

ADD = Insert(blobs)


@pytest.fixture
def pool(tmp_path):
    with Engine(f"sqlite:///{tmp_path}/test.db") as engine:
        yield engine._store.db.pool


def write_together(pool, *groups):
    """The errors of writes that all queued behind one commit."""
    with ThreadPoolExecutor(len(groups) + 1) as threads:
        with pool.transaction():
            threads.submit(pool.write, {ADD: [("first", "")]})
            eventually(lambda: pool._commits._turn.locked() and not pool._commits._waiting)
            futures = [threads.submit(pool.write, {ADD: rows}) for rows in groups]
            eventually(lambda: len(pool._commits._waiting) == len(groups))
        return [future.exception() for future in futures]


def stored(pool):
    return {row.id for row in pool.select(blobs.select())}


def test_a_write_that_loses_leaves_nothing_and_spares_the_others(pool):
    errors = write_together(pool, [("a", "")], [("b", ""), ("first", "")], [("c", "")])
    assert [type(error) for error in errors] == [type(None), Raced, type(None)]
    assert stored(pool) == {"first", "a", "c"}


def test_all_hear_when_their_shared_transaction_fails(pool):
    with pool.transaction() as transaction:
        transaction.connection.exec_driver_sql("PRAGMA max_page_count = 400")
    errors = write_together(pool, [("a", "")], [("b", "x" * 2_000_000)], [("c", "")])
    assert [type(error) for error in errors] == [StoreError] * 3
    assert stored(pool) == {"first"}
