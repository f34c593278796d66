import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from bpmnkit import Conflict, NotFound, Topic
from tests.bpmn import line, model

MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def deployed(engine):
    task = '<serviceTask id="ship" camunda:type="external" camunda:topic="ship" camunda:taskPriority="${priority}"/>'
    engine.deploy(model(line(task)))


def start(engine, priority=0, key=None):
    return engine.start("main", {"priority": priority, "to": "Oslo"}, business_key=key)


def test_tasks_are_fetched_by_priority_and_completed_by_their_worker(engine):
    low, high = start(engine), start(engine, 5, "K")
    (task,) = engine.external.fetch_and_lock("w1", "ship")
    assert (task.instance_id, task.business_key, task.variables["to"]) == (high.id, "K", "Oslo")
    assert [other.instance_id for other in engine.external.fetch_and_lock("w2", ["ship"], limit=9)] == [low.id]
    with pytest.raises(Conflict):
        engine.external.complete(task.id, worker_id="w2")
    engine.external.complete(task.id, {"parcel": 1}, worker_id="w1")
    assert engine.instances.variables(high.id)["parcel"] == 1
    with pytest.raises(NotFound):
        engine.external.complete(task.id, worker_id="w1")


def test_a_topic_can_narrow_tasks_and_variables(engine):
    start(engine, key="A"), start(engine, key="B")
    assert engine.external.fetch_and_lock("w", Topic("ship", processes=["other"])) == []
    (task,) = engine.external.fetch_and_lock("w", Topic("ship", business_key="B", variables=["to", "unset"]), limit=9)
    assert (task.business_key, task.variables) == ("B", {"to": "Oslo"})


def test_a_lock_ends_unless_it_is_extended(engine, clock):
    start(engine)
    (task,) = engine.external.fetch_and_lock("w1", "ship", lock=MINUTE)
    engine.external.extend_lock(task.id, "w1", 2 * MINUTE)
    clock.advance(MINUTE)
    assert engine.external.fetch_and_lock("w2", "ship") == []
    with pytest.raises(Conflict):
        engine.external.lock(task.id, "w2")
    clock.advance(MINUTE)
    assert engine.external.fetch_and_lock("w2", "ship")[0].worker_id == "w2"
    engine.external.unlock(task.id)
    engine.external.lock(task.id, "w3", MINUTE)
    assert engine.external.get(task.id).locked_until == clock.now() + MINUTE


def test_failures_end_in_an_incident(engine, clock):
    start(engine)
    (task,) = engine.external.fetch_and_lock("w", "ship")
    engine.external.fail(task.id, "no van", retries=1, retry_after=MINUTE, worker_id="w")
    assert engine.external.fetch_and_lock("w", "ship") == []
    clock.advance(MINUTE)
    assert engine.external.fetch_and_lock("w", "ship")[0].error == "no van"
    engine.external.fail(task.id, "still no van", details="at the depot", worker_id="w")
    (incident,) = engine.incidents.list()
    assert (incident.message, incident.traceback) == ("still no van", "at the depot")
    engine.incidents.retry(incident.id)
    assert engine.external.fetch_and_lock("w", "ship")[0].id == task.id


def test_a_long_poll_returns_when_work_arrives(engine):
    with ThreadPoolExecutor(1) as threads:
        polling = threads.submit(engine.external.fetch_and_lock, "w", "ship", wait=timedelta(seconds=60))
        instance = start(engine)
        assert polling.result(30)[0].instance_id == instance.id
    assert engine.external.fetch_and_lock("w", "ship", wait=timedelta(milliseconds=30)) == []


def test_a_handler_can_serve_a_topic(engine):
    instance = start(engine)
    assert engine.run_until_idle() == 0
    engine.topic("ship")(lambda ctx: {"label": ctx["to"].upper()})
    assert engine.run_until_idle() == 1
    assert engine.instances.variables(instance.id)["label"] == "OSLO"


def test_close_stores_what_is_queued_and_leaves_no_thread_that_holds_the_handlers(engine):
    before, errors = set(threading.enumerate()), []
    engine.executor().start()
    engine.external.fetch_and_lock("w1", "ship", wait=timedelta(milliseconds=1))
    instance = start(engine)
    (task,) = engine.external.fetch_and_lock("w1", "ship")
    engine.external.complete_soon(task.id, worker_id="w1", done=errors.append)
    engine.close()
    left = {thread.name for thread in set(threading.enumerate()) - before}
    assert left <= {"bpmnkit-listener"}  # which knows only its connection
    assert errors == [None] and engine.instances.get(instance.id).status == "completed"
