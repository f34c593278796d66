"""Stores as each version of the schema wrote them, which every later version must open and run to the end.

`python -m tests.operations.fixture` writes the current version's. Once a version is released, its folder never changes.
"""

import itertools
import json
import re
from datetime import timedelta
from pathlib import Path
from unittest import mock

import sqlalchemy as sa

from bpmnkit import Actor, DoNotRetry, Engine, db, ids
from bpmnkit.persistence import postgres
from bpmnkit.persistence.tables import metadata
from bpmnkit.testing import ManualClock
from tests.bpmn import flows, job, line, model, service, timer, user_task
from tests.operations import models

FOLDER = Path(__file__).with_name("stored")
VALUES = {"ready": False, "large": "ü" * 600, "due": ManualClock().now(), "bytes": b"\0\xff", "list": [1.5, None]}


def stored_versions():
    return sorted(FOLDER.iterdir())


def load(folder, url):
    """Into an empty database, with none of bpmnkit's code."""
    database = connect(url)
    with database.begin() as connection:
        for statement in (folder / f"{database.dialect.name}.sql").read_text().strip().split(";\n\n"):
            connection.exec_driver_sql(statement)
        (found := sa.MetaData()).reflect(connection)
        lines = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
        for name, rows in itertools.groupby(lines, lambda line: line[0]):
            table = found.tables[name]
            binary = {column.name for column in table.c if isinstance(column.type, sa.LargeBinary)}
            connection.execute(
                table.insert(), [{k: v.encode() if k in binary else v for k, v in row.items()} for _, row in rows]
            )


def connect(url):
    return sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)


def _others():
    """What `models.files` lacks: starts, retries, an incident, a deferred signal and an outgoing message."""
    daily = f'<startEvent id="daily">{timer("R1/P1D", "timeCycle")}</startEvent><endEvent id="end"/>'
    on_order = '<startEvent id="ordered"><messageEventDefinition messageRef="order"/></startEvent>'
    throw = '<intermediateThrowEvent id="ring"><signalEventDefinition signalRef="bell" camunda:async="true"/></intermediateThrowEvent>'  # noqa: E501
    bell = '<signal id="bell" name="Bell"/><message id="order" name="Order"/>'
    return (
        model(daily, on_order, flows("daily", "end"), flows("ordered", "end"), id="starter", declarations=bell),
        model(line(job("charge", retry="R2/PT30M")), id="failing"),
        model(line(models.catch("hear", '<signalEventDefinition signalRef="bell"/>')), id="hearer", declarations=bell),
        model(line(throw, service("mail")), id="ringer", declarations=bell),
        model(
            line(user_task("first"), models.catch("wait", models.MESSAGE)), id="late", declarations=models.DECLARATIONS
        ),
    )


def _fill(engine, clock):
    @engine.handler("charge")
    def charge(ctx):
        raise (DoNotRetry if ctx["fatal"] else TimeoutError)("the bank is down")

    models.bind(engine)
    engine.handler("mail")(lambda ctx: ctx.outbox.send("mail", {"to": "ann"}, key="welcome") and None)
    engine.sla.define("nested_review", within=timedelta(minutes=5))
    engine.sla.define("twice_review", within=timedelta(days=2), warn_before=timedelta(days=1))
    engine.deploy(*models.files(), *_others())
    engine.start_many("failing", [{"fatal": True}, {"fatal": False}])
    engine.run_until_idle()
    engine.start("main", VALUES, business_key="everything", idempotency_key="once")
    clock.advance(timedelta(minutes=10))
    engine.jobs.run(engine.jobs.list(kind="task-deadline", element_id="nested_review")[0].id)
    claimed, paused = engine.tasks.list(element_id="twice_review")
    engine.tasks.claim(claimed.id, Actor("ann", ["clerks"]), idempotency_key="click")
    engine.sla.pause(paused.id, "waiting for papers")
    engine.tasks.complete(engine.tasks.list(element_id="turns")[0].id, {"first": True}, actor="bob")
    engine.tasks.cancel(engine.tasks.list(element_id="called_review")[0].id, "a duplicate")
    engine.external.fetch_and_lock("worker", "ship")
    engine.jobs.suspend("main", "twice_before", actor="olga", reason="maintenance")
    engine.start("hearer"), engine.start("ringer")
    engine.instances.suspend(engine.start("late", business_key="late").id, actor="olga")
    engine.publish("Paid", business_key="late", message_id="early", variables={"paid": 7}, ttl=timedelta(days=30))


def _schema(dialect):
    statements = []
    for table in metadata.sorted_tables:
        statements += [sa.schema.CreateTable(table), *map(sa.schema.CreateIndex, sorted(table.indexes, key=str))]
    compiled = [
        str(statement.compile(dialect=sa.make_url(f"{dialect}://").get_dialect()())) for statement in statements
    ]
    text = ";\n\n".join(sql.strip() for sql in [*compiled, *(postgres.SETUP if dialect == "postgresql" else ())])
    return text.replace(" \n", "\n") + "\n"


def _rows(engine):
    for table in metadata.sorted_tables:
        for row in engine._store.db.select(table.select().order_by(*table.primary_key)):
            text = json.dumps([table.name, dict(row._mapping)], default=bytes.decode)
            yield re.sub(r'(File \\+")[^"]*/', r"\1", text) + "\n"  # tracebacks name no folder


def write():
    folder, clock = FOLDER / f"v{db.latest_version()}", ManualClock()
    folder.mkdir(parents=True, exist_ok=True)
    for dialect in ("sqlite", "postgresql"):
        (folder / f"{dialect}.sql").write_text(_schema(dialect))
    steady_ids = mock.patch.multiple(ids, time_ns=lambda: 17 * 10**17, _serial=itertools.count())
    with steady_ids, Engine(clock=clock) as engine:
        _fill(engine, clock)
        (folder / "rows.jsonl").write_text("".join(_rows(engine)))


if __name__ == "__main__":
    write()
