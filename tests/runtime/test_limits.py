"""Long runs stay cheap, and endless ones end."""

import pytest

from bpmnkit import Engine, ExecutionError
from bpmnkit.limits import Limits
from bpmnkit.persistence.work import Work
from tests.bpmn import flows, line, user_task
from tests.runtime.support import ASYNC, assign, call, deploy, each, element, event, start, subprocess, throw, when


def loop(id, body):
    gateway = element("exclusiveGateway", "more", attributes='default="more-after"')
    ways = flows("start", id, "more", "after") + when("more", id, "${n < rounds}")
    return '<startEvent id="start"/>', body, gateway, user_task("after"), ways


COUNTING = loop("round", subprocess("round", assign("count", "n", "${n + 1}")))


def stored_size(engine, instance):
    return len(Work(engine._store).read_instance(instance.id).state)


def test_ten_thousand_rounds_leave_no_more_state_than_ten(memory):
    short, long = (start(memory, *COUNTING, n=0, rounds=rounds) for rounds in (10, 10_000))
    assert long.variables["n"] == 10_000
    assert stored_size(memory, long) < stored_size(memory, short) + 20  # its numbers have more digits


@pytest.mark.parametrize("attributes", ["", 'isSequential="true"'])
def test_the_document_does_not_grow_with_a_multi_instance(memory, attributes):
    instance = start(memory, line(user_task("work", body=each(attributes))), items=list(range(2000)))
    assert stored_size(memory, instance) < 600


@pytest.fixture
def limited():
    with Engine(limits=Limits(elements_per_step=1000, multi_instance_children=10)) as engine:
        yield engine


def test_an_endless_loop_ends_at_the_limit(limited):
    with pytest.raises(ExecutionError, match=r"1,000 elements ran with no wait state \(elements_per_step\)"):
        start(limited, *COUNTING, n=0, rounds=10**9)


def test_a_signal_that_starts_its_own_thrower_ends_at_the_limit(limited):
    signal = event("signal", "A")
    deploy(limited, element("startEvent", "hear", signal), throw("echo", signal), flows("hear", "echo"))
    with pytest.raises(ExecutionError, match="elements_per_step"):
        limited.signal("A")


def test_too_many_children_are_refused(limited):
    with pytest.raises(ExecutionError, match=r"the limit is 10 \(multi_instance_children\)"):
        start(limited, line(user_task("work", body=each())), items=list(range(11)))


def test_endless_recursion_ends_at_the_limit(memory):
    with pytest.raises(ExecutionError, match=r"calls are nested over 200 deep \(call_depth\)"):
        start(memory, line(call("again", "main")))


def test_endless_recursion_through_jobs_ends_at_the_limit(memory):
    instance = start(memory, line(element("task", "pause", attributes=ASYNC), call("again", "main")))
    memory.run_until_idle()
    (job,) = memory.jobs.list()
    assert "call_depth" in job.error
    memory.instances.cancel(instance.id)
    assert memory.instances.count(status="cancelled") == 201
