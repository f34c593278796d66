"""Tasks through purging, verifying and migration."""

import pytest
import sqlalchemy as sa

from bpmnkit import NotFound
from bpmnkit.persistence.tables.core import instances, jobs
from bpmnkit.persistence.tables.tasks import task_queues, task_receipts, tasks
from bpmnkit.tasks import upkeep
from tests.bpmn import line, model, user_task
from tests.tasks.support import ALICE, HOUR, MANAGERS, actions, offer, start, wait


def damage(engine, statement):
    with engine._store.db.transaction() as transaction:
        assert transaction.execute(statement)


def rows_left(engine):
    db = engine._store.db
    return [len(db.select(sa.select(table))) for table in (tasks, task_queues, task_receipts)]


def verify(engine, task, repair=False):
    store = engine._store
    return store.run(lambda work: upkeep.check(work, work.instance(task.instance_id), repair))


def test_purging_leaves_only_the_trail_which_has_its_own_retention(engine, clock):
    ended, still_open = [offer(engine), start(engine), start(engine)], start(engine)
    for task in ended:
        engine.tasks.complete(task.id, idempotency_key="k")
    clock.advance(2 * HOUR)

    assert upkeep.purge(engine._store.db, [task.instance_id for task in ended], 2) == 2
    assert engine.history.purge(older_than=HOUR) == 3
    assert rows_left(engine) == [1, 1, 0]
    engine.history.purge(audit_older_than=3 * HOUR)
    assert actions(engine, ended[0]) == ["create", "complete"]

    engine.history.purge(audit_older_than=HOUR)
    assert actions(engine, still_open) == ["create"]
    with pytest.raises(NotFound):
        engine.tasks.audit(ended[0].id)


def test_each_kind_of_damage_is_found_and_repaired(engine, clock):
    engine.sla.define("review", within=HOUR)
    for statement, fault in [
        (tasks.delete(), "has no row"),
        (task_queues.delete(), "work queue"),
        (jobs.delete(), "lost the job"),
        (tasks.update().values(assignee="bob", version=9), "columns"),
    ]:
        task = engine.tasks.claim(offer(engine).id, ALICE)
        assert verify(engine, task) == []
        damage(engine, statement)
        assert [fault in found for found in verify(engine, task) + verify(engine, task, repair=True)] == [True] * 2
        engine.run_until_idle()

        assert (verify(engine, task), actions(engine, task)) == ([], ["create", "claim", "repair"])
        (mine,) = engine.tasks.list(assignee="alice", order="due", limit=5)
        assert mine.model_dump(exclude={"version"}) == task.model_dump(exclude={"version"})
        wait(engine, clock, HOUR)
        assert engine.tasks.complete(task.id, actor=ALICE).sla_status == "breached"
        assert (engine.jobs.list(), upkeep.check_strays(engine._store, False)) == ([], [])


@pytest.mark.parametrize("table", [jobs, tasks], ids=str)
def test_a_cancelled_task_keeps_one_incident(memory, table):
    task = memory.tasks.cancel(offer(memory).id)
    damage(memory, table.delete())
    assert len(verify(memory, task, repair=True)) == 1
    (incident,) = memory.incidents.list()
    memory.incidents.retry(incident.id)
    memory.run_until_idle()
    assert (memory.tasks.count(), verify(memory, task)) == (1, [])


def test_a_completed_task_that_is_still_waited_for_is_offered_again(memory):
    task = offer(memory)
    (earlier,) = memory._store.db.select(sa.select(instances))
    memory.tasks.complete(task.id)
    damage(memory, instances.update().values(**earlier._mapping))
    assert ["still waits" in fault for fault in verify(memory, task, repair=True)] == [True]
    memory.incidents.retry(memory.incidents.list()[0].id)
    memory.run_until_idle()
    assert (memory.tasks.count(), verify(memory, task)) == (1, [])


def test_rows_that_belong_to_nothing(engine):
    gone, ended, lost = offer(engine), start(engine), start(engine)
    engine.tasks.claim(lost.id, ALICE, idempotency_key="k")
    damage(engine, instances.delete().where(instances.c.id == gone.instance_id))
    damage(engine, instances.update().where(instances.c.id == ended.instance_id).values(ended_at=1))
    damage(engine, tasks.delete().where(tasks.c.id == lost.id))
    found = [len(upkeep.check_strays(engine._store, repair)) for repair in (False, True, False)]
    assert (found, rows_left(engine), engine.tasks.get(ended.id).status) == ([5, 5, 0], [1, 0, 0], "cancelled")


def test_migration_keeps_the_id_the_claim_and_the_sla(engine, clock):
    engine.sla.define("review", within=HOUR)
    task = engine.tasks.claim(offer(engine).id, ALICE)
    (definition,) = engine.deploy(model(line(user_task("check", MANAGERS)))).definitions
    engine.instances.migrate([task.instance_id], to_version=2, mapping={"review": "check"})

    moved = engine.tasks.get(task.id)
    assert (moved.element_id, moved.definition_id) == ("check", definition.id)
    assert (moved.status, moved.assignee, moved.sla.due_at) == ("claimed", "alice", task.sla.due_at)
    assert [job.element_id for job in engine.jobs.list()] == ["check"]
    wait(engine, clock, HOUR)
    engine.tasks.complete(task.id, actor=ALICE)
    assert actions(engine, task) == ["create", "claim", "migrate", "sla_breached", "complete"]
