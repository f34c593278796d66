"""A call reads no more beside a backlog than alone, even if the statistics say that the tables are empty."""

from itertools import count

import pytest

from bpmnkit import Topic
from tests.bpmn import line, model, user_task

BACKLOG = 1500
NAMES = '<message id="m" name="Paid"/>'
WAITS = {
    "message": '<receiveTask id="t" messageRef="m"/>',
    "task": user_task("t"),
    "external": '<serviceTask id="t" camunda:type="external" camunda:topic="ship"/>',
}


def complete_task(engine, one):
    (task,) = engine.tasks.list(instance_id=one.id)
    engine.tasks.complete(task.id)


def complete_external(engine, one):
    (task,) = engine.external.fetch_and_lock("worker", Topic("ship", business_key=one.business_key))
    engine.external.complete(task.id, worker_id="worker")


# Each ends an instance that waits for the thing named first.
CALLS = {
    "message by key": lambda engine, one: engine.correlate("Paid", business_key=one.business_key),
    "message by instance": lambda engine, one: engine.correlate("Paid", instance_id=one.id),
    "message by value": lambda engine, one: engine.correlate("Paid", match={"order": one.business_key}),
    "message by key and a common value": lambda engine, one: engine.correlate(
        "Paid", business_key=one.business_key, match={"shop": 1}
    ),
    "message published": lambda engine, one: engine.publish("Paid", business_key=one.business_key, message_id=one.id),
    "task": complete_task,
    "external task": complete_external,
}


@pytest.fixture
def connection(engine, database):
    for id, wait in WAITS.items():
        engine.deploy(model(line(wait), id=id, declarations=NAMES))
    with database.connect() as connection:
        yield connection


@pytest.fixture
def effort(connection):
    """Measures a call in rows read on PostgreSQL, and in tens of instructions on SQLite."""
    if connection.dialect.name == "sqlite":
        ticks = []
        connection.connection.dbapi_connection.set_progress_handler(lambda: ticks.append(None), 10)
        so_far = ticks.__len__
    else:

        def so_far():
            read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^bpmnkit_'"
            return connection.exec_driver_sql(read).scalar()

    def measure(call, *arguments):
        before = so_far()
        call(*arguments)
        return so_far() - before

    return measure


def start(engine, process, keys):
    return engine.start_many(process, [{"shop": 1, "order": key} for key in keys], business_keys=keys)


def pile_up(engine, connection):
    for process in WAITS:
        start(engine, process, [f"other {process} {n}" for n in range(BACKLOG)])
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # as on the engine's own connections
        # As after a vacuum at a quiet moment.
        connection.exec_driver_sql("UPDATE pg_class SET reltuples = 0, relpages = 1 WHERE relname ~ '^bpmnkit_'")


def test_a_backlog_is_not_read_to_end_one_wait(engine, connection, effort):
    joined, serial = engine.within(connection), count()

    def cost(name, call):
        (one,) = start(joined, name.split()[0], [f"mine {next(serial)}"])
        spent = effort(call, joined, one)
        assert joined.instances.get(one.id).status == "completed"
        return spent

    alone = {name: cost(name, call) for name, call in CALLS.items()}
    pile_up(joined, connection)
    growth = {name: cost(name, call) - alone[name] for name, call in CALLS.items()}
    assert {name: more for name, more in growth.items() if more > BACKLOG / 10} == {}


def test_a_list_reads_a_backlog_once_at_most(engine, connection, effort):
    joined = engine.within(connection)
    pile_up(joined, connection)
    (one,) = start(joined, "external", ["mine"])
    assert effort(lambda: joined.jobs.list(instance_id=one.id)) < 3 * BACKLOG
    assert effort(lambda: joined.incidents.list(process="external", limit=5)) < 3 * BACKLOG
