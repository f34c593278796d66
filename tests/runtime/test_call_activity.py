import sqlalchemy as sa

from bpmnkit.persistence.tables.core import blobs
from tests.bpmn import line, user_task
from tests.runtime.support import Running, boundary, call, deploy, each, event, extensions, start

ALL = extensions('<camunda:in variables="all"/><camunda:out variables="all"/>')


def calling(engine, *parts, **variables):
    deploy(engine, line(user_task("inner")), id="child")
    caller = start(engine, *parts, **variables)
    return caller, Running(engine, engine.instances.list(parent_id=caller.id)[0].id)


def test_only_what_is_named_passes_in_and_out(memory):
    passed = '<camunda:in source="a" target="b"/><camunda:out sourceExpression="${b + c}" target="sum"/>'
    caller, called = calling(memory, line(call("call", "child", extensions(passed))), a=1, secret=0)
    called.complete("inner", c=2)
    assert (called.variables, caller.variables) == ({"b": 1, "c": 2}, {"a": 1, "secret": 0, "sum": 3})


def test_an_error_crosses_to_the_caller(memory):
    caller, called = calling(memory, line(call("call", "child")), boundary("failed", "call", event("error", "A")))
    memory.tasks.raise_error(called.task("inner").id, "A")
    assert (caller.tasks, called.status) == (["failedTask"], "cancelled")


def test_cancelling_the_caller_cancels_the_called(memory):
    caller, called = calling(memory, line(call("call", "child")))
    memory.instances.cancel(caller.id)
    assert (called.status, called.tasks) == ("cancelled", [])


def test_cancelling_the_called_cancels_a_caller_that_has_nothing_else_to_do(memory):
    caller, called = calling(memory, line(call("call", "child")))
    memory.instances.cancel(called.id)
    assert caller.status == "cancelled"


def test_cancelling_one_of_many_called_instances_lets_the_others_finish(memory):
    caller, called = calling(memory, line(call("call", "child", each())), items=list(range(40)))
    memory.instances.cancel(called.id)
    for task in memory.tasks.list():
        assert caller.status == "active"
        memory.tasks.complete(task.id)
    assert caller.status == "completed"


def test_a_family_stores_a_large_value_once_and_keeps_it_past_the_end_of_its_first_holder(engine):
    deploy(engine, line(user_task("inner")), id="child")
    caller = start(engine, line(call("first", "child", ALL), call("second", "child", ALL), user_task("after")))
    Running(engine, caller.task("inner").instance_id).set(text="x" * 5000)
    caller.complete("inner")
    caller.complete("inner")
    assert caller.variables == {"text": "x" * 5000}
    assert len(engine._store.db.select(sa.select(blobs.c.id))) == 1
