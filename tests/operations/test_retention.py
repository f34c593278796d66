from datetime import timedelta
from itertools import pairwise

import pytest
import sqlalchemy as sa

from bpmnkit import InvalidInput, NotFound, db
from bpmnkit.services import retention
from tests.bpmn import flows, job, line, model, service, user_task
from tests.operations import models
from tests.operations.support import contents, until

DAY = timedelta(days=1)
DEFINITIONS = {"schema", "resources", "deployments", "definitions", "flags"}


def keep(days):
    return f'camunda:historyTimeToLive="{days}"'


def test_only_what_has_outlived_its_time_to_live_goes(engine, clock):
    engine.deploy(
        model(line(models.call("call", "child"), user_task("review")), attributes=keep(30)),
        model(line(), id="child", attributes=keep(1)),
        model(line(), id="kept"),
    )
    old, running, _ = engine.start("main"), engine.start("main"), engine.start("kept")
    engine.instances.cancel(old.id)
    clock.advance(29 * DAY)
    assert engine.history.purge() == 0  # a called instance lasts as long as its root
    clock.advance(DAY)
    assert engine.history.purge(dry_run=True) == engine.history.purge() == 1
    assert [instance.process for instance in engine.instances.list()] == ["main", "child", "kept"]
    with pytest.raises(NotFound):
        engine.instances.get(old.id)
    assert engine.history.purge(older_than=DAY, process="kept", actor="olga") == 1
    assert {instance.root_id for instance in engine.instances.list()} == {running.id}
    assert [(act.action, act.actor) for act in engine.history.operations()] == [("purge", "olga")]


def test_no_row_is_left_but_the_audit_trail_which_has_its_own_retention(engine, clock):
    models.bind(engine)
    engine.sla.define("nested_review", within=DAY)
    engine.deploy(*models.files())
    for key in ("finished", "cancelled"):
        instance = engine.start("main", {"ready": False, "large": "x" * 5000}, business_key=key, idempotency_key=key)
        task = engine.tasks.claim(engine.tasks.list()[0].id, "ann", idempotency_key="once")
        models.finish(engine, clock) if key == "finished" else engine.instances.cancel(instance.id)
    engine.publish("Paid", message_id="nobody waits", ttl=timedelta(minutes=1))
    clock.advance(DAY)
    engine.run_until_idle()
    clock.advance(DAY)

    assert engine.history.purge(older_than=DAY, messages_older_than=DAY) == 2

    assert contents(engine).keys() - DEFINITIONS == {"operations", "task_audit"}
    assert [record.action for record in engine.tasks.audit(task.id)] == ["create", "claim", "cancel"]
    engine.history.purge(audit_older_than=DAY)
    assert contents(engine).keys() - DEFINITIONS == {"operations"}


def test_a_delivered_message_goes_with_its_instance_and_only_its_id_stays(engine, clock):
    engine.deploy(
        model(line(models.catch("paid_", models.MESSAGE)), declarations=models.DECLARATIONS, attributes=keep(0))
    )
    for message_id in (None, "once"):
        engine.start("main", business_key="K")
        engine.publish("Paid", business_key="K", message_id=message_id)
    assert engine.history.purge() == 2
    assert [(m.message_id, m.business_key, m.instance_id) for m in engine.inbox.list()] == [("once", None, None)]
    clock.advance(30 * DAY)
    engine.history.purge()
    assert contents(engine).keys() <= DEFINITIONS


@pytest.mark.parametrize("older_than", [None, timedelta(0)], ids=["time to live", "older than"])
def test_a_repeat_is_recognised_for_thirty_days_however_soon_its_instance_goes(engine, clock, older_than):
    start = f'<startEvent id="start">{models.MESSAGE}</startEvent>{service("send")}{flows("start", "send")}'
    engine.deploy(model(start, id="told", declarations=models.DECLARATIONS, attributes=keep(0)))
    engine.deploy(model(line(service("send")), attributes=keep(0)))
    ran, relayed = [], []
    engine.handler("send")(lambda ctx: ran.append(ctx.instance_id) or ctx.outbox.send("mail", key="k"))
    engine.relay("mail")(relayed.append)

    def send_all():
        engine.start("main")
        outcome = engine.start("main", idempotency_key="k"), engine.publish("Paid", message_id="m").duplicate
        engine.run_until_idle()
        return outcome

    first, _ = send_all()
    clock.advance(29 * DAY)
    assert engine.history.purge(older_than=older_than) == 3
    assert (send_all(), len(ran), len(relayed)) == ((first, True), 4, 1)
    clock.advance(DAY)
    engine.history.purge(older_than=older_than)
    assert contents(engine).keys() - DEFINITIONS <= {"operations", "subscriptions"}  # the start event waits on


def test_a_repeated_start_is_answered_while_its_instance_is_being_purged(engine, monkeypatch):
    engine.deploy(model(line(), attributes=keep(0)))
    first, rows = engine.start("main", idempotency_key="k"), engine._store.db.rows

    def then_purge(*query):
        found = rows(*query)
        monkeypatch.undo()
        assert engine.history.purge() == 1
        return found

    monkeypatch.setattr(engine._store.db, "rows", then_purge)
    assert (engine.start("main", idempotency_key="k"), engine.instances.count()) == (first, 0)


def test_dead_letters_have_a_retention_of_their_own(engine, clock):
    engine.publish("Paid", variables={"sum": 7}, ttl=DAY)
    clock.advance(2 * DAY)
    engine.run_until_idle()
    engine.history.purge(older_than=timedelta(0))
    clock.advance(40 * DAY)
    engine.history.purge(older_than=90 * DAY)
    assert [letter.variables for letter in engine.inbox.dead_letters()] == [{"sum": 7}]
    with pytest.raises(InvalidInput, match="leave out the process"):
        engine.history.purge(process="main", messages_older_than=DAY)
    engine.history.purge(older_than=90 * DAY, messages_older_than=DAY)
    assert engine.inbox.count() == 0


def test_a_huge_instance_goes_in_bounded_batches_and_an_interruption_leaves_no_orphan(engine, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(retention, "INSTANCES_AT_ONCE", 4)
    engine.handler("work")(lambda ctx: {"large": ctx.idempotency_key * 100})
    rounds = service("work", body=models.times(30, sequential=True).replace(">", ' camunda:asyncBefore="true">', 1))
    huge = line(rounds, models.call("call", "child", models.times(10)))
    engine.deploy(
        model(huge, attributes=keep(0)), model(line(), id="child"), model(line(), id="small", attributes=keep(0))
    )
    engine.start("main"), engine.start_many("small", [{}] * 10), engine.run_until_idle()
    sizes = []

    def look(done, total):
        now = contents(engine)
        sizes.append(sum(map(len, now.values())))
        ids = "".join(now.get("instances", ()))
        assert all(row[2:28] in ids for row in now.get("history", []) + now.get("blobs", []))

    look(0, 0)
    assert engine.history.purge(progress=look) == 11
    assert sizes[0] > 100 and max(a - b for a, b in pairwise(sizes)) <= 20 + 4
    assert contents(engine).keys() <= DEFINITIONS


@pytest.mark.parametrize("sender", ["main", "child"])
def test_an_instance_stays_until_its_outgoing_message_is_delivered(engine, sender):
    engine.handler("send")(lambda ctx: ctx.outbox.send("mail", {}) and None)
    engine.deploy(model(line(models.call("call", "child"))), model(line(service("send")), id="child"))
    engine.start(sender)
    assert engine.history.purge(older_than=timedelta(0)) == 0
    assert db.verify(engine) == []
    engine.relay("mail")(lambda message: None)
    engine.run_until_idle()
    assert engine.history.purge(older_than=timedelta(0)) == 1


def test_workers_purge_by_themselves_beside_live_work(engine):
    models.bind(engine)
    engine.deploy(model(line(), id="brief", attributes=keep(0)), model(line(job("work"), job("more", "work"))))
    engine.start_many("brief", [{}] * 600), engine.start_many("main", [{}] * 100)
    with engine.executor():
        until(lambda: engine.instances.count(process="brief") == engine.instances.count(status="active") == 0)
    assert engine.instances.count(status="completed") == 100


def test_a_purge_in_the_callers_transaction_rolls_back_with_it(url, engine):
    engine.deploy(model(line(), attributes=keep(0)))
    engine.start("main")
    database = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with database.connect() as connection:
        assert engine.within(connection).history.purge() == 1
        connection.rollback()
    assert engine.instances.count() == 1
