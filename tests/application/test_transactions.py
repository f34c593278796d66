import threading
from contextlib import suppress
from datetime import timedelta

import pytest
import sqlalchemy as sa
from psycopg import ClientCursor
from psycopg.rows import namedtuple_row
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.orm import Session

from bpmnkit import Engine, ExecutionError, InvalidInput, StoreError
from bpmnkit.jobs import executor
from tests.application.support import ANY_EXCEPTION, Entry, book, entries, ledger, rescue, status
from tests.bpmn import job, line, model, service, user_task
from tests.executor.support import PATIENCE, all_ended, fork


@pytest.fixture(params=["connection", "session"])
def transaction(request, database):
    with database.connect() if request.param == "connection" else Session(database) as transaction:
        yield transaction


def stored_rows(database):
    names = [name for name in sa.inspect(database).get_table_names() if name.startswith("bpmnkit_")]
    with database.connect() as connection:
        return {name: connection.scalar(sa.text(f"SELECT count(*) FROM {name}")) for name in names}


def test_changes_commit_with_the_callers(engine, database, transaction):
    engine.deploy(model(line(user_task("t"))))
    book(transaction, "order")
    joined = engine.within(transaction)
    instance = joined.start("main")
    joined.tasks.complete(joined.tasks.list()[0].id)
    assert (status(joined, instance), engine.instances.count()) == ("completed", 0)
    transaction.commit()
    assert (status(engine, instance), entries(database)) == ("completed", ["order"])


def test_a_rollback_leaves_nothing(engine, database, transaction):
    engine.deploy(model(line(service("s"), job("later"))))
    engine.handler("s")(lambda ctx: book(ctx.connection, "handler") or ctx.outbox.send("mail", key="k"))
    before = stored_rows(database)
    engine.within(transaction).start("main", {"large": "x" * 5000}, idempotency_key="k")
    engine.within(transaction).publish("Reply", message_id="m")
    engine.within(transaction).deploy(model(line(), id="other"))
    transaction.rollback()
    assert (stored_rows(database), entries(database), engine.run_until_idle()) == (before, [], 0)


def test_a_late_commit_wakes_the_workers_and_nothing_runs_before_it(engine, database, transaction, monkeypatch):
    monkeypatch.setattr(executor, "POLL_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr(executor, "BACKSTOP_SECONDS", 10 * PATIENCE)
    engine.deploy(model(line(job("s"))))
    seen, ran = [], threading.Event()
    engine.handler("s")(lambda ctx: seen.append(entries(database)) or ran.set())
    with engine.executor():
        engine.within(transaction).start("main")
        assert not ran.wait(0.1)
        book(transaction, "order")
        transaction.commit()
        assert ran.wait(PATIENCE)
    assert seen == [["order"]]


def test_the_bell_is_silent_until_the_commit(engine, transaction):
    engine.deploy(model(line(job("s"))))
    rung, bell = threading.Event(), engine._store.db.pool.doorbell
    bell.listeners.append(rung.set)
    engine.within(transaction).start("main")
    assert not rung.is_set()
    transaction.commit()
    assert rung.wait(PATIENCE)


@pytest.mark.parametrize("entry", ["handler", None], ids=["raises", "breaks a constraint"])
def test_a_failing_step_leaves_the_callers_transaction_whole(engine, database, transaction, entry):
    engine.deploy(model(line(service("s"))))
    engine.handler("s")(lambda ctx: book(ctx.connection, entry) or 1 / 0)
    book(transaction, "before")
    with pytest.raises(ExecutionError) as failure:
        engine.within(transaction).start("main")
    assert isinstance(failure.value.__cause__, ZeroDivisionError if entry else sa.exc.IntegrityError)
    book(transaction, "after")
    transaction.commit()
    assert (entries(database), engine.instances.count()) == (["after", "before"], 0)


def test_a_step_that_loses_a_race_inside_the_transaction_is_replayed(postgres_url):
    with Engine(postgres_url) as engine:
        engine.deploy(model(line(user_task("t"), service("s"), user_task("u"))))
        calls = []
        engine.handler("s")(lambda ctx: calls.append(engine.instances.set_variables(ctx.instance_id, {"x": 1})))
        instance = engine.start("main")
        with engine._store.db.pool.engine.begin() as connection:
            engine.within(connection).tasks.complete(engine.tasks.list()[0].id, {"y": 2})
        assert (engine.instances.variables(instance.id), len(calls)) == ({"x": 1, "y": 2}, 1)


def test_a_handler_sees_the_sessions_pending_rows(engine, database):
    engine.deploy(model(line(service("s"))))
    engine.handler("s")(lambda ctx: {"entry": ctx.connection.scalar(sa.select(ledger.c.entry))})
    with Session(database) as session, session.begin():
        session.add(Entry(entry="pending"))
        instance = engine.within(session).start("main")
    assert engine.instances.variables(instance.id) == {"entry": "pending"}


def test_the_callers_savepoint_takes_the_step_with_it(engine, database, transaction):
    engine.deploy(model(line()))
    kept = engine.within(transaction).start("main")
    with suppress(ZeroDivisionError), transaction.begin_nested():
        engine.within(transaction).start("main")
        raise ZeroDivisionError
    transaction.commit()
    assert engine.instances.list() == [kept]


def test_what_within_cannot_do_is_refused(engine, database, transaction):
    with pytest.raises(InvalidInput, match="Connection or Session, not Engine"):
        engine.within(database)
    with pytest.raises(InvalidInput, match="after the commit"):
        engine.within(transaction).run_until_idle()


def test_a_handlers_write_exists_once_after_failed_attempts(engine, database, clock):
    engine.deploy(model(line(job("s"))))
    engine.handler("s")(lambda ctx: book(ctx.connection, f"attempt {ctx.attempt}") or {"x": 1 / (ctx.attempt // 3)})
    engine.start("main")
    while engine.run_until_idle():
        clock.advance(timedelta(hours=1))
    assert entries(database) == ["attempt 3"]


@pytest.mark.parametrize("reads", [False, True])
def test_handlers_writes_exist_once_when_their_steps_race(engine, database, reads):
    names = [f"s{n}" for n in range(8)]
    engine.deploy(model(fork(*(job(name, "s", 'camunda:exclusive="false"') for name in names))))

    @engine.handler("s")
    def write(ctx):
        count = ctx["count"] + 1 if reads else 0
        book(ctx.connection, ctx.element_id)
        return {"count": count}

    instance = engine.start("main", {"count": 0})
    with engine.executor():
        all_ended(engine)
    assert (entries(database), engine.instances.variables(instance.id)) == (names, {"count": 8 * reads})


def test_the_write_of_a_cancelled_instances_handler_is_undone(engine, database):
    engine.deploy(model(line(job("s"))))
    engine.handler("s")(lambda ctx: engine.instances.cancel(ctx.instance_id) or book(ctx.connection, "late"))
    engine.start("main")
    engine.run_until_idle()
    assert (entries(database), engine.incidents.list()) == ([], [])


def test_a_handler_can_use_the_orm_and_the_engine_in_its_step(engine, database):
    engine.deploy(model(line(job("s"))), model(line(), id="other"))

    @engine.handler("s")
    def write(ctx):
        with Session(ctx.connection) as session:
            session.add(Entry(entry="orm"))
            session.commit()
        engine.within(ctx.connection).start("other")
        return {"x": 1 / ctx["n"]}

    engine.start_many("main", [{"n": 0}, {"n": 1}])
    engine.run_until_idle()
    assert (entries(database), engine.instances.count(process="other")) == (["orm"], 1)


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_a_handler_cannot_end_the_transaction(engine, database, end):
    engine.deploy(model(line(service("s"))))
    engine.handler("s")(lambda ctx: book(ctx.connection, "early") or getattr(ctx.connection, end)())
    with pytest.raises(ExecutionError, match="only its step may"):
        engine.start("main")
    engine.handler("s")(lambda ctx: book(ctx.connection, "next"))
    engine.start("main")
    assert (entries(database), engine.instances.count()) == (["next"], 1)


def test_a_failed_statement_that_is_caught_costs_an_attempt_at_worst(engine, database):
    engine.deploy(model(line(job("s")), rescue("s"), declarations=ANY_EXCEPTION))
    engine.handler("s")(lambda ctx: book(ctx.connection, None))
    engine.start("main")
    assert engine.run_until_idle() == 1
    if database.dialect.name == "sqlite":
        assert [task.element_id for task in engine.tasks.list()] == ["rescued"]
    else:  # where a failed statement ends the transaction
        assert [(job.retries, job.error_type) for job in engine.jobs.list()] == [(2, "IntegrityError")]


def test_a_statement_in_a_savepoint_may_fail(engine, database):
    engine.deploy(model(line(job("s")), rescue("s"), declarations=ANY_EXCEPTION))

    @engine.handler("s")
    def write(ctx):
        with ctx.connection.begin_nested():
            book(ctx.connection, None)

    engine.start("main")
    engine.run_until_idle()
    assert [task.element_id for task in engine.tasks.list()] == ["rescued"]


def test_a_view_is_of_no_use_once_its_connection_is_back_in_the_pool(engine, database):
    engine.deploy(model(line()))
    id = engine.start("main").id
    with database.begin() as connection:
        joined = engine.within(connection)
    for call in (lambda: joined.instances.get(id), lambda: joined.start("main")):
        with pytest.raises(InvalidInput, match="`within` anew"):
            call()


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_a_connection_that_dies_within_is_not_used_again(engine, database):
    engine.deploy(model(line()))
    with pytest.raises(StoreError), database.begin() as connection:
        pid = connection.scalar(sa.text("SELECT pg_backend_pid()"))
        with database.connect() as other:
            other.execute(sa.text(f"SELECT pg_terminate_backend({pid}, 5000)"))
        engine.within(connection).start("main")
    for _ in range(2):
        with database.begin() as connection:
            engine.within(connection).start("main")
    assert engine.instances.count() == 2


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_a_view_follows_its_connection_when_that_reconnects(engine, database):
    engine.deploy(model(line()))
    with database.connect() as connection:
        joined = engine.within(connection)
        connection.invalidate()
        with connection.begin():
            joined.start("main")
    assert engine.instances.count() == 1


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_nothing_is_prepared_on_a_connection_whose_cursors_avoid_that_for_a_pooler(engine, database):
    engine.deploy(model(line()))
    sa.event.listen(database, "checkout", lambda driver, *_: setattr(driver, "cursor_factory", ClientCursor))
    with database.begin() as connection:
        for _ in range(10):
            engine.within(connection).start("main")
        assert connection.scalar(sa.text("SELECT count(*) FROM pg_prepared_statements")) == 0
    assert engine.instances.count() == 10


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_the_applications_row_factory_does_not_shape_our_rows(engine, database):
    engine.deploy(model(line(user_task("review"))))
    instance = engine.start("main")
    (task,) = engine.tasks.list()
    sa.event.listen(database, "checkout", lambda driver, *_: setattr(driver, "row_factory", namedtuple_row))
    with database.begin() as connection:
        engine.within(connection).tasks.complete(task.id)
    assert status(engine, instance) == "completed"


@pytest.mark.parametrize("has_tables", [False, True])
def test_a_connection_to_another_database_is_refused(tmp_path, has_tables):
    other = sa.create_engine(f"sqlite:///{tmp_path}/other.db", poolclass=sa.NullPool)
    if has_tables:
        Engine(other).close()
    refused = pytest.raises(InvalidInput, match="another database")
    with Engine(tmp_path / "own.db") as engine, other.begin() as connection, refused:
        engine.within(connection)


def test_a_connection_to_another_postgresql_store_is_refused_and_stays_usable(postgres_url):
    other = sa.create_engine(postgres_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with Engine(postgres_url) as engine, other.begin() as connection:
        connection.exec_driver_sql("SET LOCAL search_path = pg_catalog")
        with pytest.raises(InvalidInput, match="another database"):
            engine.within(connection)
        assert connection.scalar(sa.text("SELECT 1")) == 1


def test_an_async_engine_is_refused_by_name(tmp_path):
    with pytest.raises(InvalidInput, match="AsyncEngine's `url`"):
        Engine(database := create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/app.db"))
    with Engine(database.url) as engine:
        assert engine.instances.count() == 0
