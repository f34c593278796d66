from datetime import timedelta

from tests.bpmn import flows, line, user_task
from tests.runtime.support import Running, boundary, catch, condition, deploy, each, element, start, subprocess

WORK = line(user_task("work"))


def test_a_condition_that_holds_already_does_not_wait(memory):
    assert start(memory, line(catch("ready", condition("${ready}"))), ready=True).status == "completed"


def test_a_condition_waits_for_a_variable_that_is_not_set_yet(memory):
    instance = start(memory, line(catch("ready", condition("${n > 1}"))))
    instance.set(n=1)
    assert instance.status == "active"
    instance.set(n=2)
    assert instance.status == "completed"


def test_only_the_named_changes_of_the_named_variable_count(memory):
    updates = condition("${n > 0}", 'camunda:variableName="n" camunda:variableEvents="update"')
    instance = start(memory, WORK, boundary("changed", "work", updates, interrupting=False))
    instance.set(n=1), instance.set(other=1), instance.set(n=2)
    assert instance.tasks == ["changedTask", "work"]


def test_a_condition_on_the_time_is_looked_at_on_any_change(memory, clock):
    late = boundary("late", "work", condition("${now() > deadline}"))
    instance = start(memory, WORK, late, deadline=clock.now())
    clock.advance(timedelta(hours=1))
    instance.set(other=1)
    assert instance.tasks == ["lateTask"]


def test_a_condition_on_an_exposed_object_is_looked_at_on_any_change(memory):
    answers = [False]
    memory.expose("isOver", lambda: answers[-1])
    instance = start(memory, WORK, boundary("over", "work", condition("${isOver()}")))
    answers.append(True)
    instance.set(other=1)
    assert instance.tasks == ["overTask"]


def test_a_change_reaches_the_children_of_a_large_multi_instance(engine):
    inside = subprocess("all", user_task("work"), also=each() + boundary("stop", "work", condition("${item < n}")))
    instance = start(engine, line(inside), items=list(range(40)))
    instance.set(n=3)
    assert instance.tasks == ["stopTask"] * 3 + ["work"] * 37


def test_a_conditional_start_event_starts_its_process_when_asked(memory):
    deploy(memory, element("startEvent", "hot", condition("${degrees > 30}")), user_task("cool"), flows("hot", "cool"))
    assert memory.evaluate_conditions({"degrees": 20}) == memory.evaluate_conditions({"other": 40}) == []
    (started,) = memory.evaluate_conditions({"degrees": 40})
    instance = Running(memory, started.id)
    assert (instance.tasks, instance.variables) == (["cool"], {"degrees": 40})
