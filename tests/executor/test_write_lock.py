"""Waiting for SQLite's write lock while another process has it."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from bpmnkit import Engine, StoreError
from bpmnkit.persistence import sqlite
from tests.bpmn import line, model, user_task


@pytest.fixture
def url(tmp_path):
    with Engine(url := f"sqlite:///{tmp_path}/test.db") as engine:
        engine.deploy(model(line(user_task("t"))))
    return url


@pytest.fixture
def other(url):
    with closing(sqlite3.connect(sa.make_url(url).database, isolation_level=None)) as connection:
        yield connection


def test_a_writer_keeps_asking_and_does_not_leave_it_to_sqlites_growing_pauses(url, other):
    asked = []

    def trace(sql):
        if other.in_transaction and sql == "BEGIN IMMEDIATE":
            asked.append(sql)
            if len(asked) == 20:
                other.commit()

    with Engine(url) as engine:
        pool = engine._store.db.pool
        pool.close()
        sa.event.listen(pool.engine, "connect", lambda connection, _: connection.set_trace_callback(trace))
        other.execute("BEGIN IMMEDIATE")
        engine.start("main")
        assert (len(asked), engine.instances.count()) == (20, 1)


def test_it_gives_up_in_the_end_and_loses_nothing(url, other, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    with Engine(url) as engine:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="locked"):
            engine.start("main")
        other.commit()
        engine.start("main")
        assert engine.instances.count() == 1
