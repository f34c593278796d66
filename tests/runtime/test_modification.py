import pytest

from bpmnkit import InvalidInput
from tests.bpmn import line, timer, user_task
from tests.runtime.support import Running, boundary, deploy, each, start, subprocess

MODEL = (
    line(user_task("first"), subprocess("scope", user_task("second"), user_task("third")), user_task("last")),
    boundary("late", "scope", timer("PT1H")),
)


def test_a_start_in_the_middle_opens_the_scopes_around_it(memory):
    deploy(memory, *MODEL)
    instance = Running(memory, memory.start("main", before=["third"]).id)
    assert instance.waits == ["late", "third"]
    instance.complete("third")
    assert instance.waits == ["last"]


def test_a_move_within_a_scope_keeps_its_timer(memory):
    instance = start(memory, *MODEL)
    instance.complete("first")
    timers = memory.jobs.list()
    memory.instances.modify(instance.id, cancel=["second"], start_before=["third"], variables={"n": 1})
    assert (instance.tasks, instance.variables, memory.jobs.list()) == (["third"], {"n": 1}, timers)


@pytest.mark.parametrize(("before", "waits", "status"), [(["last"], ["last"], "active"), ([], [], "cancelled")])
def test_a_scope_that_is_left_empty_is_cancelled(memory, before, waits, status):
    instance = start(memory, *MODEL)
    instance.complete("first")
    memory.instances.modify(instance.id, cancel=["second"], start_before=before)
    assert (instance.waits, instance.status) == (waits, status)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cancel": ["last"]}, "is not at last"),
        ({"start_before": ["nowhere"]}, "has no element 'nowhere'"),
        ({"start_before": ["late"]}, "only its event can start late"),
    ],
)
def test_an_impossible_move_is_refused(memory, change, message):
    instance = start(memory, *MODEL)
    with pytest.raises(InvalidInput, match=message):
        memory.instances.modify(instance.id, **change)


def test_a_start_inside_one_of_several_runs_is_refused(memory):
    instance = start(memory, line(subprocess("all", user_task("work"), also=each())), items=[1, 2])
    with pytest.raises(InvalidInput, match="all is running 2 times"):
        memory.instances.modify(instance.id, start_before=["work"])
