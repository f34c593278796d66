import asyncio
import threading
from datetime import timedelta
from decimal import Decimal

import pytest

from bpmnkit import DoNotRetry, ExecutionError
from tests.application.support import status
from tests.bpmn import job, line, model, service
from tests.executor.support import PATIENCE, all_ended, eventually, fork

HOUR = timedelta(hours=1)


@pytest.fixture
def delivered(engine):
    engine.deploy(model(line(service("send"))))
    engine.handler("send")(lambda ctx: ctx.outbox.send("mail", {"sum": Decimal("1.5")}, key=ctx.get("key")))
    delivered = []
    engine.relay("mail")(delivered.append)
    return delivered


def test_a_message_leaves_after_the_commit(engine, delivered):
    instance = engine.start("main")
    assert (status(engine, instance), delivered) == ("completed", [])
    engine.run_until_idle()
    assert [(m.topic, m.payload, m.instance_id) for m in delivered] == [("mail", {"sum": Decimal("1.5")}, instance.id)]


def test_a_failed_step_sends_nothing_and_uses_up_no_key(engine, delivered):
    engine.deploy(model(line(service("send"), service("check"))))
    engine.handler("check")(lambda ctx: {"ratio": 1 / ctx["n"]})
    with pytest.raises(ExecutionError):
        engine.start("main", {"n": 0, "key": "k"})
    assert engine.run_until_idle() == 0
    engine.start("main", {"n": 1, "key": "k"})
    engine.run_until_idle()
    assert [message.key for message in delivered] == ["k"]


def test_a_key_is_sent_once(engine, delivered):
    engine.start_many("main", [{"key": "a"}, {"key": "a"}, {"key": "b"}])
    engine.run_until_idle()
    engine.start("main", {"key": "b"})
    engine.run_until_idle()
    assert sorted(message.key for message in delivered) == ["a", "b"]


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_key_counts_as_none(engine, delivered, blank):
    engine.start_many("main", [{"key": blank}] * 2)
    engine.run_until_idle()
    assert len(delivered) == 2


def test_jobs_that_share_a_commit_or_are_replayed_send_once(engine, delivered):
    engine.deploy(model(fork(*(job(f"s{n}", "send", 'camunda:exclusive="false"') for n in range(6)))))
    engine.start_many("main", [{}, {"key": "a"}, {"key": "a"}])
    with engine.executor():
        all_ended(engine)
    engine.run_until_idle()
    assert len(delivered) == len({message.key for message in delivered}) == 7


def test_a_relay_is_retried_under_one_key_and_ends_in_an_incident(engine, delivered, clock):
    attempts = []
    engine.relay("mail")(lambda message: attempts.append(message) or 1 / 0)
    engine.start("main")
    while engine.run_until_idle():
        clock.advance(HOUR)
    assert [(m.attempt, m.key) for m in attempts] == [(n, attempts[0].key) for n in (1, 2, 3)]
    (incident,) = engine.incidents.list()
    assert (incident.element_id, incident.error_type) == ("send", "ZeroDivisionError")
    engine.relay("mail")(delivered.append)
    engine.incidents.retry(incident.id)
    engine.run_until_idle()
    assert [message.key for message in delivered] == [attempts[0].key]


def test_an_async_relay_can_refuse_for_good(engine, delivered):
    @engine.relay("mail")
    async def refuse(message):
        await asyncio.sleep(0)
        raise DoNotRetry("no such address")

    engine.start("main")
    assert engine.run_until_idle() == 1
    assert [incident.message for incident in engine.incidents.list()] == ["no such address"]


def test_a_missing_relay_is_named(engine, delivered):
    del engine.registered.relays["mail"]
    engine.start("main")
    engine.run_until_idle()
    assert '@engine.relay("mail")' in engine.jobs.list()[0].error


def test_a_relay_has_a_timeout_and_a_limit(engine, delivered):
    over = threading.Event()
    engine.relay("mail", timeout=timedelta(milliseconds=20), concurrency=1)(lambda message: over.wait(PATIENCE))
    engine.start_many("main", [{}, {}])
    with engine.executor():
        eventually(lambda: engine.jobs.count(error_type="HandlerTimeout") == 2)
    over.set()
