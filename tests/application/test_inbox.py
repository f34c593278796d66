from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit import Conflict, Engine, ExecutionError, InvalidInput, NotFound
from bpmnkit.persistence import inbox_rows
from bpmnkit.testing import ManualClock
from tests.application.support import RECEIVE, REPLY, status, variables
from tests.bpmn import flows, job, line, model, service, user_task
from tests.executor.support import all_ended

HOUR = timedelta(hours=1)
WAITS = model(line(RECEIVE), declarations=REPLY)


@pytest.fixture
def engine(engine):
    engine.deploy(WAITS)
    return engine


def test_a_waiting_receiver_gets_it_at_once(engine):
    instance = engine.start("main", business_key="K")
    sent = engine.publish("Reply", business_key="K", variables={"ok": True})
    assert (sent.status, sent.instance_id) == ("delivered", instance.id)
    assert engine.inbox.get(sent.id) == sent
    assert (status(engine, instance), variables(engine, instance)) == ("completed", {"ok": True})


@pytest.mark.parametrize(
    "address", [{}, {"business_key": "K"}, {"match": {"n": 1.0}}, {"business_key": "K", "match": {"n": 1, "s": [1]}}]
)
def test_an_early_reply_is_refused_by_correlate_and_kept_by_publish(engine, address):
    with pytest.raises(NotFound, match="`publish` keeps"):
        engine.correlate("Reply", **address)
    sent = engine.publish("Reply", **address, variables={"sum": Decimal("1.50")})
    engine.run_until_idle()
    assert engine.inbox.get(sent.id).status == "waiting"
    instance = engine.start("main", {"n": 1, "s": [1]}, business_key="K")
    engine.run_until_idle()
    assert (status(engine, instance), variables(engine, instance)["sum"]) == ("completed", Decimal("1.50"))
    assert engine.inbox.get(sent.id).model_dump(include={"status", "instance_id", "variables"}) == {
        "status": "delivered", "instance_id": instance.id, "variables": {},
    }  # fmt: skip


def test_a_message_for_someone_else_stays(engine):
    for address in ({"business_key": "other"}, {"match": {"n": "1"}}, {"match": {"x": None}}, {"instance_id": "no"}):
        engine.publish("Reply", **address)
    engine.publish("Other", business_key="K")
    instance = engine.start("main", {"n": 1}, business_key="K")
    engine.run_until_idle()
    assert (status(engine, instance), engine.inbox.count(status="waiting")) == ("active", 5)


def test_it_starts_a_process_once(engine):
    start = '<startEvent id="start"><messageEventDefinition messageRef="m"/></startEvent>'
    engine.publish("Reply", message_id="before the process was deployed")
    engine.deploy(model(start, id="started", declarations=REPLY))
    first, again = (engine.publish("Reply", message_id="e1") for _ in range(2))
    assert [instance.id for instance in engine.instances.list()] == [first.instance_id] == [again.instance_id]


def test_duplicates_are_dropped_while_waiting_and_after_delivery(engine):
    first = engine.publish("Reply", message_id="e1", variables={"n": 1})
    again = engine.publish("Reply", message_id="e1", variables={"n": 2})
    assert (first.duplicate, again.duplicate, again.id) == (False, True, first.id)
    one, two = engine.start_many("main", [{}, {}])
    engine.run_until_idle()
    assert engine.publish("Reply", message_id="e1").duplicate
    assert (variables(engine, one), status(engine, two)) == ({"n": 1}, "active")


@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_id_is_no_id(engine, blank):
    assert [engine.publish("Reply", message_id=blank).duplicate for _ in range(2)] == [False, False]


def test_duplicates_that_race_from_two_engines_count_once(engine, url, clock):
    with Engine(url, clock=clock) as other, ThreadPoolExecutor(8) as threads:
        sent = list(threads.map(lambda e: e.publish("Reply", message_id="e1"), [engine, other] * 8))
    assert ([one.duplicate for one in sent].count(False), engine.inbox.count()) == (1, 1)


@pytest.mark.parametrize("swept", [True, False])
def test_an_expired_message_is_a_dead_letter(engine, clock, swept):
    sent = engine.publish("Reply", business_key="K", variables={"n": 1}, ttl=HOUR)
    clock.advance(HOUR)
    if swept:
        engine.run_until_idle()
    assert engine.inbox.count(status="waiting") == 0
    late = engine.start("main", business_key="K")
    engine.run_until_idle()
    assert status(engine, late) == "active"
    assert [(dead.id, dead.variables) for dead in engine.inbox.dead_letters()] == [(sent.id, {"n": 1})]


def test_a_receiver_that_came_in_time_gets_it_however_late_the_executor_is(engine, clock):
    engine.publish("Reply", ttl=HOUR)
    instance = engine.start("main")
    clock.advance(2 * HOUR)
    assert engine.inbox.dead_letters() == []
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_listener_gets_messages_in_the_order_of_publication(engine):
    boundary = (
        '<boundaryEvent id="b" attachedToRef="open" cancelActivity="false">'
        '<messageEventDefinition messageRef="m"/></boundaryEvent>'
    )
    engine.deploy(model(line(user_task("open")), boundary, service("note"), flows("b", "note"), declarations=REPLY))
    seen = []
    engine.handler("note")(lambda ctx: seen.append(ctx["n"]))
    engine.publish("Reply", business_key="K", variables={"n": 1})
    engine.publish("Reply", variables={"n": 2})
    engine.start("main", business_key="K")
    engine.publish("Reply", business_key="K", variables={"n": 3})
    engine.run_until_idle()
    assert seen == [1, 2, 3]


def test_each_child_of_a_multi_instance_gets_its_own(engine):
    each = '<multiInstanceLoopCharacteristics camunda:collection="${items}" camunda:elementVariable="item"/>'
    engine.deploy(model(line(f'<receiveTask id="wait" messageRef="m">{each}</receiveTask>'), declarations=REPLY))
    for item in range(40):
        engine.publish("Reply", match={"item": item})
    instance = engine.start("main", {"items": list(range(40))})
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_reply_that_arrives_before_the_asking_step_commits(engine, url, clock):
    engine.deploy(model(line(job("ask"), RECEIVE), declarations=REPLY))
    with Engine(url, clock=clock) as partner:

        @engine.handler("ask")
        def ask(ctx):
            assert partner.publish("Reply", instance_id=ctx.instance_id).status == "waiting"
            partner.run_until_idle()  # its first look finds nobody

        instance = engine.start("main")
        engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_wait_that_commits_while_the_reply_is_being_stored(engine):
    started = []

    def start_meanwhile(work):
        if inbox_rows.ADD_WAITING in work.writes:
            started.append(engine.start("main"))

    engine._store.sealing.append(start_meanwhile)
    assert engine.publish("Reply").status == "waiting"
    engine.run_until_idle()
    assert status(engine, started[0]) == "completed"


def test_a_reply_during_the_callers_open_transaction(engine, database):
    with ThreadPoolExecutor(1) as thread:
        with database.begin() as connection:
            instance = engine.within(connection).start("main")
            replying = thread.submit(lambda: (engine.publish("Reply"), engine.run_until_idle()))
            if database.dialect.name == "postgresql":  # SQLite makes the reply wait for the commit
                replying.result()
        replying.result()
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_wait_in_the_callers_transaction_takes_the_oldest_live_message(engine, database, clock):
    engine.publish("Reply", variables={"n": 0}, ttl=HOUR)
    engine.publish("Reply", variables={"n": 1})
    clock.advance(HOUR)
    with database.begin() as connection:
        instance = engine.within(connection).start("main")
    engine.publish("Reply", variables={"n": 2})
    engine.run_until_idle()
    assert variables(engine, instance) == {"n": 1}
    assert [message.status for message in engine.inbox.list()] == ["expired", "delivered", "waiting"]


def test_the_incident_of_a_cancelled_receiver_goes_and_frees_its_message(engine, clock):
    engine.deploy(model(line(RECEIVE, service("unregistered")), declarations=REPLY))
    engine.publish("Reply")
    instance = engine.start("main")
    while engine.run_until_idle():
        clock.advance(HOUR)
    engine.instances.cancel(instance.id)
    clock.advance(24 * HOUR)
    engine.run_until_idle()
    assert (engine.incidents.list(), len(engine.inbox.dead_letters())) == ([], 1)


def test_a_wait_that_commits_during_the_publishers_open_transaction(postgres_url, clock):
    with Engine(postgres_url, clock=clock) as engine:
        engine.deploy(WAITS)
        with engine._store.db.pool.engine.begin() as connection:
            engine.within(connection).publish("Reply")
            instance = engine.start("main")
            engine.run_until_idle()
        engine.run_until_idle()
        assert status(engine, instance) == "completed"


def test_a_crash_between_the_waits_commit_and_its_claim_loses_nothing(engine, clock, monkeypatch):
    engine.publish("Reply", ttl=HOUR)
    engine.run_until_idle()
    with monkeypatch.context() as crash:
        crash.setattr(inbox_rows, "claim_for", lambda *_: False)
        instance = engine.start("main")
    clock.advance(2 * HOUR)
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_starts_and_replies_race_under_two_executors(engine, url, clock):
    keys = [f"K{n}" for n in range(60)]
    with Engine(url, clock=clock) as other, engine.executor(), other.executor(), ThreadPoolExecutor(4) as threads:
        done = [
            threads.submit(act, name, business_key=key)
            for key in keys
            for act, name in ((engine.start, "main"), (other.publish, "Reply"))
        ]
        assert all(future.result() for future in done)
        all_ended(engine)
    assert engine.inbox.count(status="delivered") == 60


def test_a_receiver_that_comes_to_match_later_is_found(engine, clock):
    instance = engine.start("main", {"n": 1})
    engine.publish("Reply", match={"n": 2})
    engine.run_until_idle()
    engine.instances.set_variables(instance.id, {"n": 2})
    clock.advance(timedelta(seconds=1))
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_suspended_receiver_gets_it_once_resumed(engine):
    engine.publish("Reply")
    instance = engine.start("main")
    engine.instances.suspend(instance.id)
    engine.run_until_idle()
    assert status(engine, instance) == "active"
    engine.instances.resume(instance.id)
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_message_whose_receiver_is_cancelled_goes_to_the_next(engine):
    engine.publish("Reply")
    first, second = engine.start("main"), engine.start("main")
    engine.instances.cancel(first.id)
    engine.run_until_idle()
    assert (status(engine, second), engine.jobs.list()) == ("completed", [])


def test_a_failing_delivery_is_retried_and_ends_in_an_incident(engine, clock):
    engine.deploy(model(line(RECEIVE, service("next")), declarations=REPLY))
    engine.publish("Reply", ttl=HOUR)
    instance = engine.start("main")
    while engine.run_until_idle():
        clock.advance(HOUR)
    (incident,) = engine.incidents.list(instance_id=instance.id)
    assert (incident.element_id, engine.inbox.dead_letters()) == ("wait", [])
    engine.handler("next")(lambda ctx: None)
    engine.incidents.retry(incident.id)
    engine.run_until_idle()
    assert status(engine, instance) == "completed"


def test_a_publish_that_fails_can_be_repeated(engine):
    engine.deploy(model(line(RECEIVE, service("next")), declarations=REPLY))
    engine.start("main")
    with pytest.raises(ExecutionError):
        engine.publish("Reply", message_id="e1")
    engine.handler("next")(lambda ctx: None)
    assert engine.publish("Reply", message_id="e1").status == "delivered"


def test_several_receivers_are_a_conflict(engine):
    engine.start_many("main", [{}, {}])
    with pytest.raises(Conflict, match="several"):
        engine.publish("Reply")


@pytest.mark.parametrize(
    "bad", [{"ttl": 5}, {"ttl": -HOUR}, {"message_id": 7}, {"variables": {"f": print}}, {"match": ["n"]}]
)
def test_bad_input_is_refused_and_not_kept(memory, bad):
    with pytest.raises(InvalidInput):
        memory.publish("Reply", **bad)
    assert memory.inbox.list() == []


def test_purge_leaves_what_still_waits(engine, clock):
    engine.start("main")
    engine.publish("Reply")
    engine.publish("Reply", ttl=HOUR)
    waiting = engine.publish("Reply", ttl=9 * HOUR)
    clock.advance(2 * HOUR)
    engine.run_until_idle()
    assert engine.inbox.count() == 3
    engine.history.purge(messages_older_than=timedelta(0))
    assert engine.inbox.list() == [waiting]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(["start", "publish", "run"]), st.sampled_from("AB")), max_size=14))
def test_in_any_order_the_nth_receiver_of_a_key_gets_its_nth_message(acts):
    with Engine(clock=ManualClock()) as engine:
        engine.deploy(WAITS)
        started, sent = {"A": [], "B": []}, {"A": [], "B": []}
        for number, (act, key) in enumerate(acts):
            if act == "run":
                engine.run_until_idle()
            elif act == "publish":
                sent[key].append(engine.publish("Reply", business_key=key, variables={"n": number}) and number)
            elif len(started[key]) <= len(sent[key]):  # more would be ambiguous
                started[key].append(engine.start("main", business_key=key))
        engine.run_until_idle()
        for key, instances in started.items():
            assert [variables(engine, i).get("n") for i in instances] == [*sent[key], None][: len(instances)]
