import threading
from datetime import timedelta

import pytest

from bpmnkit import Conflict, DoNotRetry, Engine, InvalidInput, NotFound, db
from bpmnkit.services import pausing
from tests.bpmn import flows, job, line, model, timer, user_task
from tests.operations import models
from tests.operations.models import call, catch, external
from tests.operations.support import until

SIGNED = {"actor": "olga", "reason": "ticket 7"}


def acts(engine, id):
    return [(act.name, act.actor, act.reason) for act in engine.history.list(instance_id=id, type="operation")]


def status(engine, instance):
    return engine.instances.get(instance.id).status


def test_matching_incidents_are_retried_spread_over_time(engine, clock):
    @engine.handler("charge")
    def charge(ctx):
        if ctx.attempt == 1:
            raise DoNotRetry(ctx["cause"])

    engine.deploy(model(line(job("charge"))))
    started = engine.start_many("main", [{"cause": "bank down"}] * 4 + [{"cause": "card stolen"}])
    engine.run_until_idle()

    assert engine.incidents.retry_all(error="bank", spread=timedelta(minutes=8), retries=2, **SIGNED) == 4

    due = [(waiting.due_at - clock.now(), waiting.retries) for waiting in engine.jobs.list(status="scheduled")]
    assert due == [(timedelta(minutes=n), 2) for n in (0, 2, 4, 6)]
    assert acts(engine, started[0].id) == [("retry", "olga", "ticket 7")]
    (logged,) = engine.history.operations()
    assert (logged.actor, logged.details["error"], logged.details["jobs"]) == ("olga", "bank", 4)
    with pytest.raises(InvalidInput, match="no filter 'eror'"):
        engine.incidents.retry_all(eror="bank")
    clock.advance(timedelta(minutes=6))
    engine.run_until_idle()
    assert [status(engine, instance) for instance in started] == ["completed"] * 4 + ["active"]


def test_a_jobs_due_time_and_priority_can_be_changed(engine, clock):
    engine.deploy(model(line(catch("wait", timer("P1D")))))
    instance = engine.start("main")
    soon = clock.now() + timedelta(minutes=1)
    changed = engine.jobs.update(engine.jobs.list()[0].id, due_at=soon, priority=9, **SIGNED)
    assert (changed.due_at, changed.priority, engine.instances.waits(instance.id)[0].due_at) == (soon, 9, soon)
    assert engine.run_until_idle() == 0
    clock.set(soon)
    engine.run_until_idle()
    assert (status(engine, instance), acts(engine, instance.id)) == ("completed", [("update job", "olga", "ticket 7")])


def test_an_slas_deadline_cannot_be_moved_through_its_job(memory, clock):
    memory.sla.define("review", within=timedelta(days=1))
    memory.deploy(model(line(user_task("review"))))
    memory.start("main")
    with pytest.raises(Conflict, match="change the task or its SLA"):
        memory.jobs.update(memory.jobs.list()[0].id, due_at=clock.now())


def test_a_suspended_instance_stands_still_with_all_that_it_called(engine, clock):
    models.bind(engine)
    engine.deploy(*models.files())
    instance = engine.start("main", {"ready": False})
    (child,) = engine.instances.list(parent_id=instance.id)
    engine.instances.suspend(instance.id, **SIGNED)
    clock.advance(timedelta(hours=2))

    assert engine.instances.count(suspended=True) == 2
    assert engine.run_until_idle() == engine.signal("Go") == 0
    assert engine.external.fetch_and_lock("worker", "ship") == engine.correlate("Paid", all=True) == []
    for refused in (
        lambda: engine.tasks.complete(engine.tasks.list()[0].id),
        lambda: engine.instances.resume(child.id),
    ):
        with pytest.raises(Conflict, match="suspended"):
            refused()
    assert db.verify(engine) == []

    engine.instances.resume(instance.id, **SIGNED)
    models.finish(engine, clock)
    assert status(engine, instance) == "completed"
    assert acts(engine, child.id) == [("suspend", "olga", "ticket 7"), ("resume", "olga", "ticket 7")]


def test_a_job_that_runs_as_its_instance_is_suspended_commits_only_after_the_resume(engine):
    running, suspended = threading.Event(), threading.Event()
    engine.handler("slow")(lambda ctx: running.set() or (suspended.wait(60) and None))
    engine.deploy(model(line(job("slow"))))
    instance = engine.start("main")
    with engine.executor():
        assert running.wait(60)
        engine.instances.suspend(instance.id)
        suspended.set()
        until(lambda: engine.jobs.count(status="suspended"))
        assert status(engine, instance) == "active"
        engine.instances.resume(instance.id)
        until(lambda: status(engine, instance) == "completed")


def test_an_elements_jobs_are_held_back_until_no_cause_is_left(engine):
    models.bind(engine)
    engine.deploy(model(line(job("charge", "work"), external("ship"))))
    early = engine.start("main")
    assert [engine.jobs.suspend("main", id, **SIGNED) for id in ("charge", "ship")] == [1, 0]
    late = engine.start("main")
    engine.instances.suspend(early.id)
    engine.run_until_idle()
    assert engine.jobs.count(status="suspended") == 2
    assert [held.element_id for held in engine.jobs.suspensions()] == ["charge", "ship"]

    engine.jobs.resume("main", "charge")
    engine.run_until_idle()
    assert [engine.instances.tokens(instance.id) for instance in (early, late)] == [{"charge": 1}, {"ship": 1}]
    assert engine.external.fetch_and_lock("worker", "ship") == []
    engine.jobs.resume("main", "ship")
    assert len(engine.external.fetch_and_lock("worker", "ship")) == 1
    with pytest.raises(NotFound, match="'chrage'"):
        engine.jobs.suspend("main", "chrage")


def test_a_suspended_definition_starts_nothing(engine, clock):
    hourly = f'<startEvent id="hourly">{timer("R/PT1H", "timeCycle")}</startEvent>{flows("hourly", "review")}'
    engine.deploy(model(line(user_task("review"))))
    running = engine.start("main")
    engine.deploy(model(hourly, user_task("review")))
    engine.definitions.suspend("main", **SIGNED)
    clock.advance(timedelta(hours=1))
    engine.run_until_idle()
    for version in (1, 2):
        with pytest.raises(Conflict, match="suspended"):
            engine.start("main", version=version)
    assert engine.instances.list(suspended=False) == [running]

    engine.definitions.suspend("main", instances=True)
    assert engine.instances.get(running.id).suspended
    engine.definitions.resume("main", instances=True)
    engine.run_until_idle()
    assert engine.instances.count(suspended=False) == 2
    assert [(act.action, act.reason) for act in engine.history.operations(limit=1)] == [("suspend", "ticket 7")]


def test_suspending_a_definition_passes_over_an_instance_that_is_purged_meanwhile(engine, monkeypatch):
    engine.deploy(model(line(user_task("review"))))
    gone, kept = engine.start_many("main", [{}, {}])
    switch_all = pausing.switch_all

    def overtaken(*given):
        engine.instances.cancel(gone.id)
        engine.history.purge(older_than=timedelta(0))
        switch_all(*given)

    monkeypatch.setattr(pausing, "switch_all", overtaken)
    engine.definitions.suspend("main", instances=True)
    assert [(instance.id, instance.suspended) for instance in engine.instances.list()] == [(kept.id, True)]


def test_tokens_move_in_one_step(engine):
    engine.deploy(model(line(user_task("first"), user_task("second"), user_task("third"))))
    instance = engine.start("main", before=["second"])
    with pytest.raises(InvalidInput, match="no element 'fourth'"):
        engine.instances.modify(instance.id, cancel=["second"], start_before=["fourth"], variables={"x": 1})
    assert (engine.instances.tokens(instance.id), engine.instances.variables(instance.id)) == ({"second": 1}, {})

    engine.instances.modify(instance.id, cancel=["second"], start_before=["first"], variables={"x": 1}, **SIGNED)

    assert [task.element_id for task in engine.tasks.list()] == ["first"]
    assert engine.instances.variables(instance.id) == {"x": 1}
    assert acts(engine, instance.id) == [("modify", "olga", "ticket 7")]


def test_a_local_variable_is_reached_through_its_element(memory):
    mapped = (
        '<camunda:inputOutput><camunda:inputParameter name="url">bad</camunda:inputParameter></camunda:inputOutput>'
    )
    memory.deploy(model(line(external("ship", f"<extensionElements>{mapped}</extensionElements>"))))
    id = memory.start("main").id
    memory.instances.set_variables(id, {"url": "good"}, element_id="ship", **SIGNED)
    assert (memory.instances.variables(id), memory.instances.variables(id, element_id="ship")) == ({}, {"url": "good"})
    assert acts(memory, id) == [("set variables", "olga", "ticket 7")]


def test_cancelling_a_called_instance_leaves_no_caller_waiting(engine):
    engine.deploy(model(line(call("call", "child"))), model(line(user_task("review")), id="child"))
    engine.instances.suspend(engine.start("main").id)
    (child,) = engine.instances.list(process="child")
    engine.instances.cancel(child.id, **SIGNED)
    assert {(instance.status, instance.suspended) for instance in engine.instances.list()} == {("cancelled", False)}
    assert acts(engine, child.id)[-1] == ("cancel", "olga", "ticket 7")


def test_a_signed_act_is_recorded_even_without_history():
    with Engine(history=False) as engine:
        engine.deploy(model(line(user_task("review"))))
        id = engine.start("main").id
        engine.instances.suspend(id)
        engine.instances.cancel(id, **SIGNED)
        assert [event.name for event in engine.history.list()] == ["cancel"]


def test_a_suspended_instances_variables_can_be_mended_unless_that_could_move_it(engine):
    condition = "<conditionalEventDefinition><condition>${ready}</condition></conditionalEventDefinition>"
    waiting = f'<intermediateCatchEvent id="wait">{condition}</intermediateCatchEvent>'
    engine.deploy(model(line(user_task("review"))), model(line(waiting), id="watching"))
    plain, watching = (engine.start(process, {"ready": False}).id for process in ("main", "watching"))
    for id in (plain, watching):
        engine.instances.suspend(id)
    engine.instances.set_variables(plain, {"ready": True})
    assert engine.instances.variables(plain) == {"ready": True}
    assert engine.instances.get(plain).suspended
    with pytest.raises(Conflict, match="suspended"):
        engine.instances.set_variables(watching, {"ready": True})
