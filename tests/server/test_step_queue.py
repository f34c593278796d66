"""`external.complete_soon` and `fetch_soon`: completions that share commits, and fetches between them."""

import threading
from concurrent.futures import Future

import pytest
import sqlalchemy as sa

from bpmnkit import Conflict, ExecutionError, InvalidInput, NotFound, StoreError
from bpmnkit.runtime.step import Stale
from bpmnkit.services import step_queue
from tests.bpmn import line, model, service
from tests.executor.support import eventually

SHIP = '<serviceTask id="ship" camunda:type="external" camunda:topic="ship">{}</serviceTask>'


def locked(engine, *plans, loop=""):
    engine.deploy(model(line(SHIP.format(loop), service("after"))))
    engine.start_many("main", [{"plan": plan} for plan in plans])
    return engine.external.fetch_and_lock("w", "ship", limit=100)


def submit(engine, task, worker="w"):
    outcome = Future()
    engine.external.complete_soon(task.id, {"shipped": True}, worker_id=worker, done=outcome.set_result)
    return outcome


def errors(outcomes):
    return [type(error) if (error := outcome.result(20)) else None for outcome in outcomes]


@pytest.fixture
def gate(engine):
    """The handler behind the task. Plan "wait" stays in it until the gate is set."""
    gate = threading.Event()
    gate.reached, gate.calls = threading.Event(), []

    @engine.handler("after")
    def after(ctx):
        gate.calls.append(ctx["plan"])
        if ctx["plan"] == "wait":
            gate.reached.set()
            assert gate.wait(20)
        if ctx["plan"] == "write":
            ctx.connection.execute(sa.text("CREATE TABLE shipped (id int)"))
        if ctx["plan"] == "fail":
            raise ValueError("no")

    yield gate
    gate.set()


@pytest.fixture
def one_runner(monkeypatch):
    monkeypatch.setattr(step_queue, "MOST_THREADS", 1)


def test_those_that_queue_up_share_a_commit(engine, gate, one_runner, monkeypatch):
    tasks, sizes, commit = locked(engine, "wait", *["go"] * 9), [], engine._store.commit
    monkeypatch.setattr(engine._store, "commit", lambda works: sizes.append(len(works)) or commit(works))
    outcomes = [submit(engine, task) for task in tasks]
    gate.set()
    assert (errors(outcomes), sizes, engine.instances.count(status="completed")) == ([None] * 10, [10], 10)


def test_each_has_its_own_outcome_and_no_handler_runs_twice(engine, gate, one_runner):
    cancelled, first, failing, writing, last = locked(engine, "wait", "a", "fail", "write", "b")
    outcomes = [submit(engine, task) for task in (cancelled, first, failing, writing, last, last)]
    outcomes.append(submit(engine, failing, "other"))
    assert gate.reached.wait(20)
    engine.instances.cancel(cancelled.instance_id)  # while it is prepared, so that its group loses
    gate.set()
    assert errors(outcomes) == [NotFound, None, ExecutionError, None, None, NotFound, Conflict]
    assert sorted(gate.calls) == ["a", "b", "fail", "wait", "write"]
    assert engine.instances.count(status="completed") == 3


def test_an_outage_fails_only_those_that_are_not_stored_yet(engine, gate, one_runner, monkeypatch):
    tasks, commit, faults = locked(engine, "wait", "a", "b", "c"), engine._store.commit, [Stale(), None, StoreError()]

    def faulty(works):
        if fault := faults.pop(0):
            raise fault
        commit(works)

    monkeypatch.setattr(engine._store, "commit", faulty)
    outcomes = [submit(engine, task) for task in tasks]
    gate.set()
    assert errors(outcomes) == [None, None, StoreError, StoreError]
    assert engine.instances.count(status="completed") == 2


def test_a_slow_handler_holds_up_neither_earlier_nor_later_ones(engine, gate):
    before, slow, after = (submit(engine, task) for task in locked(engine, "a", "wait", "b"))
    assert (errors([before, after]), slow.done()) == ([None, None], False)
    gate.set()
    assert errors([slow]) == [None]


def test_the_loser_of_a_slow_commit_is_replayed_though_all_else_has_long_been_done(engine, gate, monkeypatch):
    monkeypatch.setattr(step_queue, "IDLE_SECONDS", 0.05)
    (first, second), commit = locked(engine, "a", "b"), engine._store.commit

    def lose_slowly(works):
        monkeypatch.setattr(engine._store, "commit", commit)
        gate.reached.set()
        assert gate.wait(20)
        raise Stale

    monkeypatch.setattr(engine._store, "commit", lose_slowly)
    loser = submit(engine, first)
    assert gate.reached.wait(20)
    assert errors([submit(engine, second)]) == [None]
    eventually(lambda: engine.external._queue._runner is None)
    gate.set()
    assert errors([loser]) == [None]


def test_handlers_that_have_proved_slow_run_side_by_side(engine, gate, monkeypatch):
    monkeypatch.setattr(step_queue, "SLOW_SECONDS", 0)
    monkeypatch.setattr(step_queue.StepQueue, "_look_out", lambda self: None)
    first, *others = locked(engine, "a", "b", "c", "d")
    assert errors([submit(engine, first)]) == [None]
    together = threading.Barrier(len(others), timeout=20)
    engine.handler("after")(lambda ctx: {"place": together.wait()})
    assert errors([submit(engine, task) for task in others]) == [None] * 3


def test_fetches_share_out_the_tasks_while_a_handler_lingers(engine, gate):
    slow = submit(engine, *locked(engine, "wait"))
    assert gate.reached.wait(20)
    started = engine.start_many("main", [{"plan": "a"}] * 6)
    fetches = [engine.external.fetch_soon(f"w{n}", "ship", limit=2) for n in range(4)]
    assert sorted(task.instance_id for fetch in fetches for task in fetch.result(20)) == [one.id for one in started]
    assert isinstance(engine.external.fetch_soon("w", "ship", limit=-1).exception(20), InvalidInput)
    assert not slow.done()


def test_a_slow_fetch_holds_up_no_completion(engine, gate, monkeypatch):
    first, second = locked(engine, "a", "b")
    monkeypatch.setattr(engine.external, "fetch_and_lock", lambda *_, **__: gate.wait(20))
    before, fetch, after = submit(engine, first), engine.external.fetch_soon("w", "ship"), submit(engine, second)
    assert (errors([before, after]), fetch.done()) == ([None, None], False)


def test_siblings_all_complete_and_join_once(engine, gate):
    loop = "<multiInstanceLoopCharacteristics><loopCardinality>20</loopCardinality></multiInstanceLoopCharacteristics>"
    assert errors([submit(engine, task) for task in locked(engine, "a", "b", loop=loop)]) == [None] * 40
    assert sorted(gate.calls) == ["a", "b"]


def test_it_cannot_join_a_callers_transaction(engine):
    (task,) = locked(engine, "a")
    with engine._store.db.pool.engine.begin() as connection, pytest.raises(InvalidInput):
        submit(engine.within(connection), task)
    with engine._store.db.pool.engine.begin() as connection, pytest.raises(InvalidInput):
        engine.within(connection).external.fetch_soon("w", "ship")
