from datetime import timedelta

import pytest

from bpmnkit import db
from bpmnkit.persistence.pool import Pool
from tests.bpmn import flows, line, model, user_task
from tests.operations import models
from tests.operations.support import contents, execute

DAMAGE = {
    "lost jobs": "DELETE FROM bpmnkit_jobs",
    "lost subscriptions": "DELETE FROM bpmnkit_subscriptions",
    "lost tasks": "DELETE FROM bpmnkit_tasks",
    "lost queues": "DELETE FROM bpmnkit_task_queues",
    "lost correlations": "DELETE FROM bpmnkit_correlations",
    "misplaced jobs": "UPDATE bpmnkit_jobs SET segment = '' WHERE kind = 'external'",
    "renamed subscriptions": "UPDATE bpmnkit_subscriptions SET name = 'Other'",
    "forgotten jobs": "UPDATE bpmnkit_jobs SET status = 'suspended' WHERE kind = 'timer'",
    "foreign rows": "UPDATE bpmnkit_subscriptions SET id = id || 'x'",
    "foreign jobs": "UPDATE bpmnkit_jobs SET id = id || 'x', instance_id = 'gone' WHERE kind = 'timer'",
}


def test_each_kind_of_damage_is_found_and_repaired(engine, clock):
    models.bind(engine)
    engine.sla.define("nested_review", within=timedelta(days=1))
    engine.deploy(*models.files())
    id = engine.start("main", {"ready": False}).id
    waits = engine.instances.waits(id)
    for name, damage in DAMAGE.items():
        execute(engine, damage)
        damaged = contents(engine)
        found = db.verify(engine)
        assert found and not any(fault.repaired for fault in found) and contents(engine) == damaged, name
        assert all(fault.repaired for fault in db.verify(engine, repair=True, actor="olga", reason=name)), name
        assert db.verify(engine) == [], name
    assert engine.instances.waits(id) == waits
    recorded = engine.history.list(instance_id=id, type="operation")
    assert [(act.name, act.actor, act.reason) for act in recorded] == [("repair", "olga", name) for name in DAMAGE]
    models.finish(engine, clock)
    assert engine.instances.count(status="completed") == 2


def test_a_lost_start_event_comes_back(engine):
    start = f'<startEvent id="on_paid">{models.MESSAGE}</startEvent>{user_task("review")}{flows("on_paid", "review")}'
    engine.deploy(model(start, declarations=models.DECLARATIONS))
    execute(engine, "DELETE FROM bpmnkit_subscriptions")
    assert [fault.cause for fault in db.verify(engine, repair=True)] == ["the start event on_paid of main has no row"]
    assert len(engine.correlate("Paid")) == 1
    assert [act.action for act in engine.history.operations()] == ["repair"]


@pytest.mark.parametrize("state", ["[1,", "", "[1,1,null,[]]", "[99,1]"])
def test_a_ruined_state_is_reported_and_the_others_are_still_checked(memory, state):
    memory.deploy(model(line(models.external("ship"))))
    ruined, other = memory.start_many("main", [{}, {}])
    execute(memory, f"UPDATE bpmnkit_instances SET state = '{state}' WHERE id = '{ruined.id}'", DAMAGE["lost jobs"])
    faults = db.verify(memory, repair=True)
    assert [(fault.instance_id, fault.repaired) for fault in faults] == [(ruined.id, False), (other.id, True)]


def test_one_faulty_instance_is_found_among_many_with_a_few_queries(engine, monkeypatch):
    models.bind(engine)
    engine.deploy(*models.files())
    ids = [instance.id for instance in engine.start_many("main", [{"ready": False}] * 5)]
    for table in ("jobs", "subscriptions", "tasks", "correlations"):
        execute(engine, f"DELETE FROM bpmnkit_{table} WHERE instance_id = '{ids[2]}'")
        assert {fault.instance_id for fault in db.verify(engine, repair=True)} - {None} == {ids[2]}, table
    engine.deploy(model(line(user_task("review")), id="plain"))
    queries, rows = [], Pool.rows
    monkeypatch.setattr(Pool, "rows", lambda *given: queries.append(given) or rows(*given))
    assert db.verify(engine) == []
    few = len(queries)
    engine.start_many("plain", [{}] * 100)
    queries.clear()
    assert (db.verify(engine), len(queries)) == ([], few)
