from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from bpmnkit import Conflict, Engine, ExecutionError, InvalidInput, NotFound
from tests.application.support import RECEIVE, REPLY, status
from tests.bpmn import flows, job, line, model, service, user_task
from tests.executor.support import Gate

EACH = "<multiInstanceLoopCharacteristics {}><loopCardinality>3</loopCardinality></multiInstanceLoopCharacteristics>"


def test_a_start_happens_once_for_each_process_and_key(engine):
    engine.deploy(model(line(user_task("t"))))
    engine.deploy(model(line(), id="other"))
    first = engine.start("main", {"n": 1}, idempotency_key="k")
    assert engine.start("main", {"n": 2}, idempotency_key="k") == first
    engine.tasks.complete(engine.tasks.list()[0].id)
    assert engine.start("main", idempotency_key="k").status == "completed"
    engine.start("main", idempotency_key="another")
    engine.start("other", idempotency_key="k")
    assert (engine.instances.count(), engine.instances.variables(first.id)) == (3, {"n": 1})


def test_starts_that_race_make_one_instance(engine, url, clock):
    engine.deploy(model(line(service("s"))))
    keys = []
    with Engine(url, clock=clock) as other, ThreadPoolExecutor(8) as threads:
        for each in (engine, other):
            each.handler("s")(lambda ctx: keys.append(ctx.idempotency_key))
        started = set(threads.map(lambda e: e.start("main", idempotency_key="k").id, [engine, other] * 8))
    assert (len(started), engine.instances.count(), len(set(keys))) == (1, 1, 1)
    assert len(keys) <= 2  # once in each engine, at most


def test_a_start_that_failed_is_repeated_under_the_same_keys(engine):
    engine.deploy(model(line(service("s"))))
    keys = []
    engine.handler("s")(lambda ctx: keys.append(ctx.idempotency_key) or {"x": 1 / (len(keys) - 1)})
    with pytest.raises(ExecutionError):
        engine.start("main", idempotency_key="k")
    assert engine.start("main", idempotency_key="k").status == "completed"
    assert keys[0] == keys[1]


@pytest.mark.parametrize("key", ["", " ", 7, "k" * 501])
def test_a_bad_key_is_refused(memory, key):
    with pytest.raises(InvalidInput, match="idempotency_key"):
        memory.start("main", idempotency_key=key)


def test_start_many_takes_business_keys(engine):
    engine.deploy(model(line()))
    assert [i.business_key for i in engine.start_many("main", [{}, None], business_keys=["a", None])] == ["a", None]
    for keys in (["a"], "ab", ["a", 2]):
        with pytest.raises(InvalidInput, match="business key"):
            engine.start_many("main", [{}, {}], business_keys=keys)


def test_the_key_is_the_same_on_every_attempt(engine, clock):
    engine.deploy(model(line(job("a", "s"), service("b", "s"))))
    seen = []
    engine.handler("s")(lambda ctx: seen.append((ctx.element_id, ctx.idempotency_key)) or {"x": 1 / (len(seen) % 2)})
    engine.start("main")
    while engine.run_until_idle():
        clock.advance(timedelta(hours=1))
    assert seen == seen[:2] * 3
    assert seen[0][1] != seen[1][1]


def test_the_key_is_the_same_on_a_replay(engine):
    engine.deploy(model(line(job("s"))))
    seen = []

    @engine.handler("s")
    def read_while_it_changes(ctx):
        seen.append((ctx["n"], ctx.idempotency_key))
        if len(seen) == 1:
            engine.instances.set_variables(ctx.instance_id, {"n": 2})

    engine.start("main", {"n": 1})
    engine.run_until_idle()
    assert seen == [(1, seen[0][1]), (2, seen[0][1])]


def loop(element):
    back = '<sequenceFlow id="back" sourceRef="g" targetRef="s"><conditionExpression>${n &lt; 3}</conditionExpression>'
    gateway = '<startEvent id="start"/><exclusiveGateway id="g" default="g-end"/><endEvent id="end"/>'
    return gateway + element + back + "</sequenceFlow>" + flows("start", "s", "g", "end")


@pytest.mark.parametrize(
    "repeated",
    [
        loop(service("s")),
        loop(job("s")),
        *(
            line(service("s", body=EACH.format(how)))
            for how in ("", 'isSequential="true"', 'camunda:asyncBefore="true"')
        ),
    ],
    ids=["loop", "loop of jobs", "parallel", "sequential", "async children"],
)
def test_the_key_differs_for_each_round_child_and_instance(memory, repeated):
    memory.deploy(model(repeated))
    keys = []
    memory.handler("s")(lambda ctx: keys.append(ctx.idempotency_key) or {"n": ctx["n"] + 1})
    memory.start_many("main", [{"n": 0}, {"n": 0}])
    memory.run_until_idle()
    assert len(keys) == len(set(keys)) == 6


CLICKS = {
    "task": (user_task("wait"), lambda engine, id: engine.tasks.complete(id)),
    "message": (RECEIVE, lambda engine, id: engine.correlate("Reply")),
    "external": (
        '<serviceTask id="wait" camunda:type="external" camunda:topic="t"/>',
        lambda engine, id: engine.external.complete(id),
    ),
}


def outcomes(*futures):
    return sorted("lost" if isinstance(f.exception(), Conflict | NotFound) else f.exception() or "won" for f in futures)


@pytest.mark.parametrize("joined", [False, True], ids=["alone", "within"])
@pytest.mark.parametrize("kind", CLICKS)
def test_a_double_click_runs_the_handler_once(engine, database, kind, joined):
    wait, click = CLICKS[kind]
    engine.deploy(model(line(wait, service("pay")), declarations=REPLY))
    engine.handler("pay")(gate := Gate())
    instance = engine.start("main")
    id = engine.instances.waits(instance.id)[0].id

    def press():
        with database.begin() as connection:
            click(engine.within(connection) if joined else engine, id)

    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(press)
        gate.wait_for()
        second = threads.submit(press)
        with pytest.raises(TimeoutError):
            second.exception(0.05)
        gate.open()
    assert (outcomes(first, second), len(gate.calls), status(engine, instance)) == (["lost", "won"], 1, "completed")


@pytest.mark.parametrize("kind", CLICKS)
def test_a_double_click_across_processes_commits_once_under_one_key(engine, url, clock, kind):
    wait, click = CLICKS[kind]
    engine.deploy(model(line(wait, service("pay")), declarations=REPLY))
    id, gate, keys = engine.instances.waits(engine.start("main").id)[0].id, Gate(), []
    with Engine(url, clock=clock) as other, ThreadPoolExecutor(2) as threads:
        for each in (engine, other):
            each.handler("pay")(lambda ctx: keys.append(ctx.idempotency_key) or gate(ctx))
        clicks = [threads.submit(click, each, id) for each in (engine, other)]
        gate.wait_for(2)
        gate.open()
        assert (outcomes(*clicks), keys) == (["lost", "won"], [keys[0]] * 2)
