import pytest

from bpmnkit import Engine, NotFound
from bpmnkit.persistence.work import Work
from tests.bpmn import line, model, user_task
from tests.operations import models
from tests.operations.fixture import connect

CHILDREN = 40  # enough for segments of their own
RECEIVE = '<receiveTask id="receive"/>'


def deploy(engine, *elements):
    order = []
    engine.handler("note")(lambda ctx: order.append(ctx["loopCounter"]))
    body = line(*elements, '<serviceTask id="note" camunda:delegateExpression="${note}"/>', start="in", end="out")
    engine.deploy(
        model(line(models.subprocess("each", body, models.times(CHILDREN))), declarations=models.DECLARATIONS)
    )
    return engine.start("main").id, order


@pytest.mark.parametrize("wait", [RECEIVE, models.catch("receive", models.MESSAGE)], ids=["task", "message"])
@pytest.mark.parametrize("joined", [False, True], ids=["alone", "within"])
def test_children_are_triggered_oldest_first_and_each_is_read_about_once(engine, url, wait, joined, monkeypatch):
    id, order = deploy(engine, wait)
    read, segments = [], Work._segments
    monkeypatch.setattr(Work, "_segments", lambda *given: read.append(found := segments(*given)) or found)
    for _ in range(CHILDREN):
        with connect(url).begin() as connection:
            (engine.within(connection) if joined else engine).instances.trigger(id, "receive")
    assert order == list(range(CHILDREN))
    assert sum(map(len, read)) <= 2 * CHILDREN
    assert engine.instances.get(id).status == "completed"


def test_the_oldest_wait_is_the_one_that_began_first(engine):
    id, order = deploy(engine, user_task("review"), RECEIVE)
    tasks = engine.tasks.list()
    with pytest.raises(NotFound, match=r"it waits at review \(task\)"):
        engine.instances.trigger(id, "receive")
    for completed in ((7, 30), (2,), ()):
        for number in completed:
            engine.tasks.complete(tasks[number].id)
        engine.instances.trigger(id, "receive")
    assert order == [7, 30, 2]


def test_others_triggers_and_rollbacks_keep_the_order(engine, url):
    id, order = deploy(engine, RECEIVE)
    engine.instances.trigger(id, "receive")
    with Engine(url) as other:
        other.handler("note")(lambda ctx: None)
        other.instances.trigger(id, "receive")
    with engine._store.db.pool.engine.connect() as connection:
        engine.within(connection).instances.trigger(id, "receive")
        connection.rollback()
    engine.instances.trigger(id, "receive")
    assert order == [0, 2, 2]
