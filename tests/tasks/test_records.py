"""Tasks and instances are assembled without validation, so they must be what validation would have made."""

import pickle
from datetime import UTC, datetime, timedelta

import pydantic_core

from tests.bpmn import line, model, user_task


def assert_valid(record):
    validated = type(record).model_validate(dict(record), strict=True)
    assert (record, repr(record), record.model_fields_set) == (validated, repr(validated), validated.model_fields_set)
    assert pickle.loads(pickle.dumps(record)) == record.model_copy() == record
    assert pydantic_core.to_json([record], exclude_none=True) == pydantic_core.to_json([validated], exclude_none=True)


def test_each_state_gives_a_valid_record(engine):
    engine.sla.define("review", within=timedelta(hours=1))
    engine.deploy(model(line(user_task("review", 'camunda:candidateGroups="a,b" camunda:dueDate="P1D"'))))
    started = engine.start("main", business_key="K")
    (task,) = engine.tasks.list()
    records = [started, task, engine.tasks.claim(task.id, "ann"), engine.tasks.get(task.id)]
    engine.instances.suspend(started.id)
    records += [engine.instances.get(started.id), *engine.tasks.list()]
    engine.instances.resume(started.id)
    records += [engine.tasks.complete(task.id, {"at": datetime(2030, 1, 1, tzinfo=UTC)}), *engine.instances.list()]
    for record in records:
        assert_valid(record)


def test_a_changed_copy_leaves_other_records_alone(memory):
    memory.deploy(model(line(user_task("review"))))
    first, second = memory.start_many("main", [{}, {}])
    assert first.model_copy(update={"extra": 1}).model_fields_set > second.model_fields_set
