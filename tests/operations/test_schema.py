import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from bpmnkit import Engine, StoreError, db
from bpmnkit.persistence import schema
from tests.bpmn import line, model
from tests.operations import fixture, models

stored = pytest.mark.parametrize("folder", fixture.stored_versions(), ids=lambda folder: folder.name)

_POSTGRESQL = (
    "SELECT table_name, column_name, data_type, collation_name, is_nullable, column_default "
    "FROM information_schema.columns WHERE table_schema = 'public'",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
    "SELECT relname, reloptions FROM pg_class WHERE relname LIKE 'bpmnkit%%'",
    "SELECT proname, prosrc FROM pg_proc WHERE proname LIKE 'bpmnkit%%'",
)
_SQLITE = (
    "SELECT t.name, t.sql LIKE '%WITHOUT ROWID%', c.name, c.type, c.\"notnull\", c.dflt_value, c.pk "
    "FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
    "SELECT name, sql FROM sqlite_master WHERE type <> 'table'",
)


def shape(url):
    with fixture.connect(url).connect() as connection:
        queries = _SQLITE if url.startswith("sqlite") else _POSTGRESQL
        return {str(row) for query in queries for row in connection.exec_driver_sql(query)}


def run(url, *statements):
    with fixture.connect(url).begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def test_the_current_version_has_a_stored_fixture():
    assert f"v{db.latest_version()}" in [folder.name for folder in fixture.stored_versions()]


@stored
def test_a_migrated_schema_equals_a_fresh_one(url, folder):
    fixture.load(folder, url)
    db.upgrade(url)
    migrated = shape(url)
    (tables := sa.MetaData()).reflect(fixture.connect(url))
    run(url, *(f"DROP TABLE {name}" for name in tables.tables))
    run(url, "SELECT 1" if url.startswith("sqlite") else "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert db.upgrade(url) == (None, db.latest_version())
    assert migrated == shape(url), "a change to a table needs a migration"


@stored
@pytest.mark.parametrize("migrated", [False, True], ids=["as stored", "migrated"])
def test_a_stored_fixture_opens_and_runs_to_the_end(url, folder, clock, migrated):
    fixture.load(folder, url)
    db.upgrade(url)
    clock.advance(timedelta(minutes=10))
    with Engine(url, clock=clock) as engine:
        counted, mailed = models.bind(engine), []
        engine.handler("charge")(lambda ctx: None)
        engine.relay("mail")(lambda message: mailed.append(message.payload))
        (main,), (late,) = (engine.instances.list(business_key=key) for key in ("everything", "late"))
        assert_it_is_as_it_was_left(engine, main)
        if migrated:
            engine.deploy(*(engine.definitions.source(found.id) + b"\n" for found in engine.definitions.list()))
            ids = [instance.id for instance in engine.instances.list(status="active")]
            assert list(engine.instances.migrate(ids, to_version=2).migrated) == ids
            assert db.verify(engine) == []

        engine.instances.resume(late.id)
        engine.jobs.resume("main", "twice_before")
        engine.tasks.complete(engine.tasks.list(instance_id=late.id)[0].id)
        assert engine.incidents.retry_all() == 2
        engine.run_until_idle()
        assert engine.instances.variables(late.id) == {"paid": 7}
        clock.advance(timedelta(days=1))
        models.finish(engine, clock)
        engine.correlate("Order")

        assert {instance.status for instance in engine.instances.list()} == {"completed"}
        assert (engine.instances.count(process="starter"), len(counted), mailed) == (2, 4, [{"to": "ann"}])
        assert engine.jobs.stats() == engine.tasks.list() == db.verify(engine) == []


def assert_it_is_as_it_was_left(engine, main):
    waits = {wait.kind for instance in engine.instances.list() for wait in engine.instances.waits(instance.id)}
    assert waits == models.WAIT_KINDS | {"signal-delivery"}
    assert db.verify(engine) == []
    assert engine.instances.variables(main.id) == fixture.VALUES | {"first": True}
    assert engine.start("main", idempotency_key="once").id == main.id
    assert [sla.status for sla in engine.sla.list()] == ["breached", "active", "paused"]
    (claimed,) = engine.tasks.list(assignee="ann")
    assert [record.action for record in engine.tasks.audit(claimed.id)] == ["create", "claim"]
    assert [event.actor for event in engine.history.list(type="completed", element_id="turns")] == ["bob"]
    assert [event.value["message"] for event in engine.history.list(type="failed")] == ["the bank is down"] * 2
    assert [act.reason for act in engine.history.operations()] == ["maintenance"]


def _open_and_start(url, barrier):
    barrier.wait(60)
    with Engine(url) as engine:
        engine.deploy(model(line()))
        engine.start("main")


def test_many_processes_set_up_an_empty_database_at_once(url):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    barrier = context.Barrier(6)
    processes = [context.Process(target=_open_and_start, args=(url, barrier)) for _ in range(6)]
    for process in processes:
        process.start()
    assert [process.join(120) or process.exitcode for process in processes] == [0] * 6
    with Engine(url) as engine:
        assert (len(engine.definitions.list()), engine.instances.count()) == (1, 6)


def test_an_older_store_waits_for_its_upgrade_which_runs_once(url, monkeypatch, shell):
    _, old = db.upgrade(url)
    ran = []

    def add_table(connection):
        ran.append(connection.exec_driver_sql("CREATE TABLE bpmnkit_later (id TEXT)"))

    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, add_table])
    refused = shell.run("instances", "list", "--db", url)
    assert refused.code == 5 and "run `bpmnkit db upgrade`" in refused.err
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(db.upgrade, [url] * 4)) == [(old, old + 1), *[(old + 1, old + 1)] * 3]
    assert len(ran) == 1
    assert shell.json("db", "status", "--db", url) == {"version": old + 1, "needed": old + 1}


def test_an_upgrade_that_fails_leaves_the_store_as_it_was(url, monkeypatch):
    _, old = db.upgrade(url)
    before = shape(url)
    steps = [lambda c: c.exec_driver_sql("CREATE TABLE bpmnkit_later (id TEXT)"), lambda c: c.exec_driver_sql("NO")]
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, *steps])
    with pytest.raises(StoreError):
        db.upgrade(url)
    assert (db.version(url), shape(url)) == (old, before)


def test_a_newer_store_is_refused_untouched(url):
    db.upgrade(url)
    run(url, "UPDATE bpmnkit_schema SET version = 99", "DROP TABLE bpmnkit_jobs")
    before = shape(url)
    for use in (Engine, db.upgrade, db.version):
        with pytest.raises(StoreError, match=r"version 99.*upgrade bpmnkit"):
            use(url)
    assert (shape(url), run(url, "SELECT version FROM bpmnkit_schema")) == (before, [(99,)])
