import threading
from collections import Counter
from datetime import timedelta

import pytest

from bpmnkit import Actor, InvalidInput, NotFound, db
from bpmnkit.services import migration
from tests.bpmn import flows, job, line, model, timer, user_task
from tests.operations import models
from tests.operations.models import boundary
from tests.operations.support import contents, until

SCOPES = {"nested": 1, "twice": 2, "called": 1}


def active(engine):
    return [instance.id for instance in engine.instances.list(status="active")]


def assert_finished_on_version_2(engine, counted, families):
    assert {(instance.version, instance.status) for instance in engine.instances.list()} == {(2, "completed")}
    assert Counter(counted.values()) == {
        element: runs * families
        for scope, runs in SCOPES.items()
        for element in (f"{scope}_counted", f"new_{scope}_refund")
    }
    assert engine.history.list(type="failed") == []
    assert not {"jobs", "subscriptions", "segments", "correlations", "task_queues"} & contents(engine).keys()


def test_every_kind_of_wait_keeps_its_id_and_due_time(engine, clock):
    counted = models.bind(engine)
    engine.deploy(*models.files(1))
    engine.start("main", {"ready": False})
    before = [wait for id in active(engine) for wait in engine.instances.waits(id)]
    assert {wait.kind for wait in before} == models.WAIT_KINDS
    engine.deploy(*models.files(2))
    clock.advance(timedelta(minutes=20))

    result = engine.instances.migrate(active(engine), to_version=2, mapping=models.mapping())

    assert (len(result.migrated), result.problems) == (2, {})
    after = [wait for id in active(engine) for wait in engine.instances.waits(id)]
    assert after == [wait.model_copy(update={"element_id": f"new_{wait.element_id}"}) for wait in before]
    assert db.verify(engine) == []
    models.finish(engine, clock)
    assert_finished_on_version_2(engine, counted, 1)


def test_instances_migrate_while_workers_run_their_jobs(engine, clock):
    counted, running, moved = models.bind(engine), threading.Event(), threading.Event()

    @engine.handler("work")
    def work(ctx):
        if ctx.element_id == "called_before" and not running.is_set():
            running.set()
            assert moved.wait(60)

    engine.deploy(*models.files(1))
    engine.start_many("main", [{"ready": False}] * 3)
    engine.deploy(*models.files(2))
    with engine.executor(concurrency=4):
        assert running.wait(60)
        result = engine.instances.migrate(active(engine), mapping=models.mapping())
        moved.set()
        assert (len(result.migrated), result.problems) == (6, {})
        assert db.verify(engine) == []
        until(lambda: models.nudge(engine, clock) or not active(engine))
    assert_finished_on_version_2(engine, counted, 3)


def test_a_task_keeps_its_claim_and_sla_and_a_new_boundary_event_is_armed(engine, clock):
    engine.sla.define("review", within=timedelta(hours=4))
    engine.deploy(model(line(user_task("review", 'camunda:candidateGroups="clerks"'))))
    instance = engine.start("main")
    task = engine.tasks.claim(engine.tasks.list()[0].id, Actor("ann", ["clerks"]))
    reminder = boundary("late", "check", timer("PT8H")) + user_task("chase") + flows("late", "chase")
    engine.deploy(model(line(user_task("check")), reminder))
    clock.advance(timedelta(hours=1))

    engine.instances.migrate([instance.id], mapping={"review": "check"}, actor="olga", reason="adds a reminder")

    (moved,) = engine.tasks.list()
    assert (moved.id, moved.element_id, moved.assignee, moved.sla.due_at) == (task.id, "check", "ann", task.sla.due_at)
    assert engine.jobs.list(kind="timer")[0].due_at == clock.now() + timedelta(hours=8)
    (act,) = engine.history.list(type="operation")
    assert (act.name, act.actor, act.reason, act.value["to_version"]) == ("migrate", "olga", "adds a reminder", 2)
    assert engine.history.list(element_id="review")[0].element_kind == "userTask"
    clock.advance(timedelta(hours=3))
    engine.run_until_idle()
    assert engine.tasks.get(task.id).sla_status == "breached"


def test_a_dry_run_names_what_cannot_move_and_changes_nothing(engine):
    engine.deploy(model(line(user_task("first"), user_task("second"))))
    early, late = engine.start("main"), engine.start("main", before=["second"])
    engine.deploy(model(line(user_task("first"))))
    stored = contents(engine)

    plan = engine.instances.migrate([early.id, late.id, "nobody"], to_version=2, dry_run=True)

    assert plan.migrated == (early.id,)
    assert plan.problems == {
        late.id: ("second: the new version has no second",),
        "nobody": ("there is no instance 'nobody'",),
    }
    assert contents(engine) == stored


def test_an_instance_that_fails_on_the_way_stays_wholly_as_it_was(engine):
    engine.deploy(model(line(user_task("review"))))
    good, bad = engine.start("main", {"patience": "PT1H"}), engine.start("main", {"patience": "soon"})
    engine.deploy(model(line(user_task("review")), boundary("late", "review", timer("${patience}"))))

    result = engine.instances.migrate([bad.id, good.id])

    assert (result.migrated, list(result.problems)) == ((good.id,), [bad.id])
    assert [instance.version for instance in engine.instances.list()] == [2, 1]
    assert [timer.instance_id for timer in engine.jobs.list()] == [good.id]
    assert db.verify(engine) == []


def test_a_batch_that_was_cut_short_resumes(memory, monkeypatch):
    monkeypatch.setattr(migration, "_BATCH", 4)
    memory.deploy(model(line(user_task("review"))))
    ids = [instance.id for instance in memory.start_many("main", [{}] * 10)]
    memory.deploy(model(line(user_task("review"), user_task("sign"))))

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        memory.instances.migrate(ids, progress=interrupt)
    told = []
    result = memory.instances.migrate(ids, progress=lambda *progress: told.append(progress))
    assert (list(result.skipped), list(result.migrated), told) == (ids[:4], ids[4:], [(4, 10), (8, 10), (10, 10)])


def test_a_slip_in_the_version_or_the_mapping_is_refused_before_anything_moves(memory):
    memory.deploy(model(line(user_task("review"))))
    id = memory.start("main").id
    memory.deploy(model(line(user_task("review"), user_task("sign"))))
    with pytest.raises(NotFound, match="no version 3; the latest is 2"):
        memory.instances.migrate(id, to_version=3)
    with pytest.raises(InvalidInput, match="'reveiw', which no version of main has"):
        memory.instances.migrate(id, mapping={"reveiw": "sign"})
    assert memory.instances.get(id).version == 1


def test_a_job_that_was_held_back_under_its_old_id_is_not_forgotten(engine):
    models.bind(engine)
    engine.deploy(model(line(job("charge", "work"))))
    id = engine.start("main").id
    engine.jobs.suspend("main", "charge")
    engine.deploy(model(line(job("collect", "work"))))
    engine.instances.migrate(id, mapping={"charge": "collect"})
    engine.run_until_idle()
    assert engine.instances.get(id).status == "completed"
