"""Races run freely in threads and in processes. Then each loser is held, so that every order is certain to occur."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from bpmnkit import Engine
from bpmnkit.clock import MICROSECOND
from bpmnkit.tasks import Command, Level
from bpmnkit.testing import ManualClock
from tests.bpmn import flows, model, service, timer, user_task
from tests.conftest import ROOT
from tests.executor.support import PATIENCE, Gate, eventually, fork
from tests.tasks.racer import act
from tests.tasks.support import HOUR, MANAGERS, actions, boundary, deploy, offer, waiting_at

ROUNDS = 6


class Threads:
    """Each call in a race is `(now, verb, task id, user)`. All set off together."""

    def __init__(self, url, stack):
        self.clock = ThreadClock()
        self.engine = stack.enter_context(Engine(url, clock=self.clock))

    def race(self, *calls):
        barrier = threading.Barrier(len(calls))

        def run(call):
            self.clock.moment = call[0]
            barrier.wait(PATIENCE)
            return act(self.engine, *call[1:])

        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(run, calls))


class ThreadClock(threading.local):
    moment = ManualClock().now()

    def now(self):
        return self.moment


class Processes:
    def __init__(self, url, stack):
        command, pipe = [sys.executable, "-m", "tests.tasks.racer", url], subprocess.PIPE
        self.racers = [
            stack.enter_context(subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True))
            for _ in range(3)
        ]
        assert [racer.stdout.readline() for racer in self.racers] == ["ready\n"] * 3

    def race(self, *calls):
        for racer, call in zip(self.racers, calls, strict=False):
            print(json.dumps(call, default=str), file=racer.stdin, flush=True)
        return [racer.stdout.readline().strip() for racer in self.racers[: len(calls)]]


def two_claims(engine, now, race):
    task = offer(engine)
    results = race((now, "claim", task.id, "alice"), (now, "claim", task.id, "bob"))
    assert sorted(results) == ["Conflict", "ok"]
    assert engine.tasks.get(task.id).assignee == ["alice", "bob"][results.index("ok")]
    assert actions(engine, task) == ["create", "claim", "(claim)"]


def two_completions(engine, now, race):
    task = offer(engine, then=[user_task("next")])
    results = race((now, "complete", task.id, "alice"), (now, "complete", task.id, "bob"))
    assert sorted(results) == ["Conflict", "ok"]
    assert engine.instances.variables(task.instance_id) == {["alice", "bob"][results.index("ok")]: True}
    assert (waiting_at(engine, task), actions(engine, task)) == (["next"], ["create", "complete", "(complete)"])


def one_completion_sent_twice(engine, now, race):
    task = offer(engine, then=[user_task("next")])
    assert race(*[(now, "repeat", task.id, "alice")] * 2) == ["ok", "ok"]
    assert (waiting_at(engine, task), actions(engine, task)) == (["next"], ["create", "complete"])


def completion_and_reassignment(engine, now, race):
    task = offer(engine)
    engine.tasks.claim(task.id, "alice")
    results = race((now, "complete", task.id, "alice"), (now, "reassign", task.id, "bob"))
    assert (results, actions(engine, task)[2:], engine.instances.get(task.instance_id).status) in [
        (["ok", "Conflict"], ["complete", "(reassign)"], "completed"),
        (["Forbidden", "ok"], ["reassign", "(complete)"], "active"),
    ]


def completion_and_escalation(engine, now, race):
    engine.sla.define("review", within=HOUR)
    engine.sla.define_escalation("review", Level(priority=99))
    in_time, late = offer(engine), offer(engine)
    results = race(
        (now + HOUR - MICROSECOND, "complete", in_time.id, "alice"),
        (now + HOUR, "timers", None, None),
        (now + HOUR, "complete", late.id, "alice"),
    )
    assert results == ["ok"] * 3
    assert (engine.sla.get(in_time.id).status, engine.sla.get(late.id).status) == ("satisfied", "breached")
    assert actions(engine, late)[1:] in (["sla_breached", "complete"], ["sla_breached", "sla_escalated", "complete"])


def completion_and_boundary_timer(engine, now, race):
    task = offer(engine, then=[user_task("next")], beside=boundary(timer("PT1H")))
    result, timers = race((now + HOUR, "complete", task.id, "alice"), (now + HOUR, "timers", None, None))
    assert (result, timers, engine.tasks.get(task.id).status, waiting_at(engine, task)) in [
        ("ok", "ok", "completed", ["next"]),
        ("Conflict", "ok", "cancelled", ["aside"]),
    ]


def three_siblings(engine, now, race):
    engine.deploy(model(fork(*(user_task(id, MANAGERS) for id in "abc")), user_task("next"), flows("join", "next")))
    tasks = engine.tasks.list(instance_id=engine.start("main").id)
    assert race(*((now, "complete", task.id, task.element_id) for task in tasks)) == ["ok"] * 3
    assert engine.instances.variables(tasks[0].instance_id) == dict.fromkeys("abc", True)
    assert waiting_at(engine, tasks[0]) == ["next"]


RACES = [
    two_claims, two_completions, one_completion_sent_twice, completion_and_reassignment,
    completion_and_boundary_timer, three_siblings, completion_and_escalation,
]  # fmt: skip


@pytest.mark.parametrize("rivals", [Threads, Processes])
def test_free_races(engine, url, clock, rivals):
    with ExitStack() as stack:
        race = rivals(url, stack).race
        for scenario in RACES:
            for _ in range(ROUNDS):
                scenario(engine, clock.now(), race)
    assert engine.jobs.list() == []


@contextmanager
def held_before_its_commit(url, now, *call):
    """Run a call on an engine of its own, and keep its first commit back until the block ends."""
    arrived, released = threading.Event(), threading.Event()

    def pause(work):
        if (work.closed or work.writes) and not arrived.is_set():
            arrived.set()
            assert released.wait(PATIENCE)

    with Engine(url, clock=ManualClock(now)) as engine, ThreadPoolExecutor(1) as pool:
        engine._store.sealing.append(pause)
        result = pool.submit(act, engine, *call)
        try:
            assert arrived.wait(PATIENCE)
            yield result
        finally:
            released.set()


@pytest.mark.parametrize("held", [0, 1])
def test_races_in_each_order(engine, url, clock, held):
    def race(*calls):
        with held_before_its_commit(url, *calls[held]) as loser:
            results = []
            for now, *call in calls[:held] + calls[held + 1 :]:
                with Engine(url, clock=ManualClock(now)) as other:
                    results.append(act(other, *call))
        results.insert(held, loser.result())
        return results

    for scenario in RACES:
        scenario(engine, clock.now(), race)
    assert engine.jobs.list() == []


def test_two_executors_take_each_level_once(engine, url, clock):
    heard = []
    engine.sla.define("review", within=2 * HOUR)
    engine.sla.define_escalation("review", Level(priority=60), Level(priority=70))
    deploy(engine)
    engine.start_many("main", [{}] * 20)
    clock.advance(2 * HOUR)
    with Engine(url, clock=clock) as other:
        for one in (engine, other):
            one.tasks.subscribe(heard.append, name="alerts", types=["task.sla_escalated"])
        with engine.executor(concurrency=3), other.executor(concurrency=3):
            claimed = [engine.tasks.claim(task.id, "alice") for task in engine.tasks.list()]
            eventually(lambda: not engine.jobs.count())
    assert len(heard) == 40
    for task in claimed:
        assert sorted(actions(engine, task)) == ["claim", "create", "sla_breached", "sla_escalated", "sla_escalated"]


def test_a_double_click_runs_the_handlers_behind_the_task_once(engine):
    gate = engine.handler("book")(Gate())
    task = offer(engine, then=[service("book")])
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(act, engine, "complete", task.id, "alice")
        gate.wait_for()
        second = pool.submit(act, engine, "complete", task.id, "alice")
        gate.open()
    assert (first.result(), second.result(), len(gate.calls)) == ("ok", "Conflict", 1)


def test_a_command_that_loses_to_a_sibling_runs_its_hook_once(engine, url):
    hooked, gate = [], engine.handler("book")(Gate())
    engine.tasks.define_contract("a", Command("approve", hook=lambda decision, _: hooked.append(decision.command)))
    tasks = user_task("a") + user_task("b") + service("book")
    engine.deploy(model('<startEvent id="start"/>', tasks, flows("start", "a", "book"), flows("start", "b")))
    engine.start("main")
    tasks = {task.element_id: task for task in engine.tasks.list()}
    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(engine.tasks.command, tasks["a"].id, "approve")
        gate.wait_for()
        engine.tasks.complete(tasks["b"].id)
        gate.open()
    assert (command.result().status, hooked, len(gate.calls)) == ("completed", ["approve"], 1)
