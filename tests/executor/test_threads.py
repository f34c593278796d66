"""Executors that share a process, stepped through their races by handlers that wait."""

import logging
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from bpmnkit import Conflict, Engine, NotFound
from bpmnkit.jobs import leases
from bpmnkit.jobs.throttle import limited
from bpmnkit.persistence.tables.core import jobs
from tests.bpmn import flows, job, line, model, service, timer, user_task
from tests.executor.support import PATIENCE, Gate, all_ended, eventually, fork

SHORT = timedelta(seconds=1)


def lease_end(engine):
    return engine._store.db.select(sa.text("SELECT max(lease_until) FROM bpmnkit_jobs"))[0][0]


def test_a_handler_that_outlasts_its_lease_runs_once(engine):
    engine.deploy(model(line(job("slow"))))
    engine.handler("slow")(gate := Gate())
    with engine.executor(lease=SHORT), engine.executor(lease=SHORT):
        engine.start("main")
        gate.wait_for()
        first = lease_end(engine)
        eventually(lambda: lease_end(engine) > first + 2_000_000)
        gate.open()
        all_ended(engine)
    assert len(gate.calls) == 1


def test_a_worker_that_lost_its_lease_cannot_commit(engine, monkeypatch):
    monkeypatch.setattr(leases.Leases, "_renew", lambda self: None)  # as if it were frozen
    engine.deploy(model(line(job("work"), user_task("after"))))
    gate = Gate()
    engine.handler("work")(lambda ctx: gate(ctx) or {"by": "frozen"})
    with engine.executor(concurrency=1, lease=timedelta(milliseconds=100)):
        instance = engine.start("main")
        gate.wait_for()
        engine.handler("work")(lambda ctx: gate.open() or (eventually(lambda: finished.is_set()) and {"by": "live"}))
        finished = threading.Event()
        other = engine.executor().start()
        eventually(gate._opened.is_set)
    finished.set()
    eventually(engine.tasks.list)
    other.stop()
    assert engine.instances.variables(instance.id) == {"by": "live"}


def test_a_job_that_its_worker_takes_again_keeps_its_new_lease(engine):
    engine.deploy(model(line(job("slow"))))
    first, second = Gate(), Gate()
    engine.handler("slow")(lambda ctx: (second if first.calls else first)(ctx))
    with engine.executor(lease=SHORT):
        engine.start("main")
        first.wait_for()
        with engine._store.db.transaction() as transaction:  # as if its lease had run out
            transaction.execute(jobs.update().values(status="ready", lease=None, lease_until=None))
        taken = eventually(lambda: lease_end(engine))
        first.open()
        second.wait_for()
        eventually(lambda: lease_end(engine) not in (None, taken))
        lapses = engine._store.db.select(sa.select(jobs.c.lapses))[0][0]
        second.open()
        all_ended(engine)
    assert (lapses, len(second.calls)) == (0, 1)


def test_leases_do_not_depend_on_the_hosts_clocks(engine, url, clock):
    engine.deploy(model(line(job("slow"))))
    engine.handler("slow")(gate := Gate())
    with engine.executor(), Engine(url, clock=type(clock)(clock.now() + timedelta(days=1))) as ahead:
        engine.start("main")
        gate.wait_for()
        assert ahead.run_until_idle() == 0
        gate.open()


def test_a_start_timer_makes_one_instance_for_each_firing(engine, clock):
    start = f'<startEvent id="start">{timer("R3/PT1H", "timeCycle")}</startEvent><endEvent id="end"/>'
    engine.deploy(model(start, flows("start", "end")))
    with engine.executor(), engine.executor(), engine.executor():
        for fired in (1, 2, 3):
            clock.advance(timedelta(hours=1))
            eventually(lambda: engine.instances.count() >= fired)  # noqa: B023
    assert (engine.instances.count(), engine.jobs.list()) == (3, [])


def test_neither_of_two_workers_hoards_slow_jobs(engine):
    engine.deploy(model(line(job("slow"))))
    engine.handler("slow")(gate := Gate())
    engine.start_many("main", [{}] * 40)
    with engine.executor(concurrency=8), engine.executor(concurrency=8):
        gate.wait_for(16)
        assert engine.jobs.count(status="ready") == 24
        gate.open()
        all_ended(engine)
    assert len(gate.calls) == 40


def test_jobs_taken_ahead_go_back_when_handlers_turn_slow(engine):
    engine.deploy(model(line(job("quick"))), model(line(job("slow")), id="later"))
    engine.handler("quick")(lambda ctx: None)
    engine.handler("slow")(gate := Gate())
    engine.start_many("main", [{}] * 300)
    engine.start_many("later", [{}] * 40)
    with engine.executor(concurrency=2):
        gate.wait_for(2)
        eventually(lambda: engine.jobs.count(status="leased") == 2)
        gate.open()
        all_ended(engine)
    assert len(gate.calls) == 40


def test_exclusive_jobs_take_turns_and_do_not_block_others(engine):
    engine.deploy(model(fork(*(job(f"b{n}", "slow") for n in range(30)))), model(line(job("quick")), id="other"))
    engine.handler("quick")(lambda ctx: None)
    engine.handler("slow")(gate := Gate())
    engine.start("main")
    engine.start_many("other", [{}] * 5)
    with engine.executor(concurrency=2), engine.executor(concurrency=2):
        gate.wait_for()
        eventually(lambda: engine.instances.count(status="completed") == 5)
        assert len(gate.calls) == 1
        gate.open()
        all_ended(engine)
    assert len(gate.calls) == 30


@pytest.mark.parametrize("raises", [True, False])
def test_a_handler_whose_instance_was_cancelled_ends_quietly(engine, caplog, raises):
    engine.deploy(model(line(job("slow"), user_task("after"))))
    gate = Gate()
    engine.handler("slow")(lambda ctx: gate(ctx) or {"x": 1 / (not raises)})
    with engine.executor():
        instance = engine.start("main")
        gate.wait_for()
        engine.instances.cancel(instance.id)
        gate.open()
    assert engine.instances.get(instance.id).status == "cancelled"
    assert engine.jobs.list() == engine.tasks.list() == caplog.records == []
    assert engine.history.list(instance_id=instance.id, type="failed") == []


def test_fifty_branches_that_reach_a_join_together_run_once_each(engine, caplog):
    branches = [job(f"b{n}", "branch", 'camunda:exclusive="false"') for n in range(50)]
    engine.deploy(model(fork(*branches), service("after"), flows("join", "after")))
    together, calls = threading.Barrier(50, timeout=PATIENCE), Counter()

    def branch(ctx):
        calls.update([ctx.element_id])
        together.wait()
        return {ctx.element_id: True}

    engine.handler("branch")(branch)
    engine.handler("after")(lambda ctx: calls.update(["after"]))
    instance = engine.start("main")
    with engine.executor(concurrency=25), engine.executor(concurrency=25):
        all_ended(engine)
    assert set(calls.values()) == {1} and len(calls) == 51
    assert len(engine.instances.variables(instance.id)) == 50
    assert caplog.records == []


def test_a_replay_runs_a_handler_again_only_if_what_it_read_has_changed(engine):
    engine.deploy(model(fork(*(job(f"b{n}", "count", 'camunda:exclusive="false"') for n in range(10)))))
    engine.handler("count")(lambda ctx: {"n": ctx["n"] + 1})
    instance = engine.start("main", {"n": 0})
    with engine.executor():
        all_ended(engine)
    assert engine.instances.variables(instance.id) == {"n": 10}


def test_two_callers_racing_for_one_wait_run_its_handlers_once(engine):
    engine.deploy(
        model(
            line('<receiveTask id="wait" messageRef="m"/>', service("pay")), declarations='<message id="m" name="Go"/>'
        )
    )
    engine.handler("pay")(gate := Gate())
    engine.start("main")
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(engine.correlate, "Go")
        gate.wait_for()
        second = threads.submit(engine.correlate, "Go")
        eventually(second.running)
        gate.open()
    assert first.result()[0].status == "completed"
    assert isinstance(second.exception(), NotFound)
    assert len(gate.calls) == 1


def test_a_running_job_cannot_be_run_by_hand(engine):
    engine.deploy(model(line(job("slow"))))
    engine.handler("slow")(gate := Gate())
    with engine.executor():
        engine.start("main")
        gate.wait_for()
        with pytest.raises(Conflict, match="running"):
            engine.jobs.run(engine.jobs.list()[0].id)
        gate.open()


def test_an_endless_loop_of_jobs_starves_nobody(engine):
    engine.deploy(
        model('<startEvent id="start"/>', job("spin"), flows("start", "spin", "spin"), id="loop"),
        model(line(job("spin"))),
    )
    engine.handler("spin")(lambda ctx: time.sleep(0.03) if ctx["slow"] else None)
    engine.start_many("loop", [{"slow": False}] * 3)
    with engine.executor(concurrency=1):
        instance = engine.start("main", {"slow": True})
        eventually(lambda: engine.instances.get(instance.id).status == "completed")
    assert engine.instances.count(status="active") == 3


def test_a_worker_takes_only_its_processes_and_priorities(engine):
    steps = line(job("first", "work", 'camunda:jobPriority="5"'), job("second", "work"))
    engine.deploy(model(steps), model(steps, id="other"))
    engine.handler("work")(lambda ctx: None)
    engine.start("other"), engine.start("main")
    with engine.executor(processes=["main"], priorities=range(1, 10)):
        eventually(lambda: engine.jobs.list(element_id="second"))
    assert [(left.process, left.element_id, left.status) for left in engine.jobs.list()] == [
        ("other", "first", "ready"),
        ("main", "second", "ready"),
    ]


def test_a_limited_handler_leaves_the_other_threads_free(engine):
    engine.deploy(model(line(job("slow"))), model(line(job("quick")), id="other"))
    engine.handler("slow")(limited(gate := Gate(), 2))
    engine.handler("quick")(lambda ctx: None)
    engine.start_many("main", [{}] * 20)
    engine.start_many("other", [{}] * 5)
    with engine.executor(concurrency=4):
        eventually(lambda: engine.instances.count(status="completed") == 5)
        assert len(gate.calls) == 2
        gate.open()
        all_ended(engine)
    assert len(gate.calls) == 20
    assert engine.history.list(type="failed") == []


def test_a_handler_that_exits_fails_its_job_and_not_the_worker(engine):
    engine.deploy(model(line(job("leave", retry="R1/PT1S"))))
    engine.handler("leave")(lambda ctx: sys.exit(3))
    with engine.executor(concurrency=1):
        engine.start_many("main", [{}] * 2)
        eventually(lambda: engine.incidents.count() == 2)
    assert {incident.error_type for incident in engine.incidents.list()} == {"SystemExit"}


def test_the_log_has_the_jobs_that_commit_alone_too(engine, caplog):
    engine.deploy(model(line(job("write"), job("meddle"))))
    engine.handler("write")(lambda ctx: {"one": ctx.connection.scalar(sa.text("SELECT 1"))})
    engine.handler("meddle")(lambda ctx: engine.instances.set_variables(ctx.instance_id, {"x": 1}))
    engine.start("main")
    with caplog.at_level(logging.DEBUG, "bpmnkit"):
        engine.run_until_idle()
    assert [record.element_id for record in caplog.records] == ["write", "meddle"]


def test_the_log_names_the_instance_and_never_a_value(engine, caplog):
    engine.deploy(model(line(job("fine"), job("boom"))))
    engine.handler("fine")(lambda ctx: None)
    engine.handler("boom")(lambda ctx: int(ctx["card"]))
    instance = engine.start("main", {"card": "4111-secret"}, business_key="K-1")
    with caplog.at_level(logging.DEBUG, "bpmnkit"):
        engine.run_until_idle()
    facts = [(record.instance_id, record.business_key, record.element_id) for record in caplog.records]
    assert facts == [(instance.id, "K-1", "fine"), (instance.id, "K-1", "boom")]
    assert "ValueError" in caplog.text and "secret" not in caplog.text
