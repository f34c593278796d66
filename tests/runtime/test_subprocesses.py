import pytest

from tests.bpmn import flows, line, user_task
from tests.runtime.support import (
    TERMINATE,
    catch,
    element,
    event,
    event_subprocess,
    start,
    subprocess,
    throw,
)


@pytest.mark.parametrize(("interrupting", "waits"), [(True, ["newsTask"]), (False, ["newsStart", "newsTask", "work"])])
def test_an_event_subprocess_takes_over_its_scope_or_runs_beside_it(memory, interrupting, waits):
    instance = start(memory, line(user_task("work")), event_subprocess("news", event("message", "A"), interrupting))
    memory.correlate("A")
    assert instance.waits == waits


def test_a_scope_ends_with_its_last_token(memory):
    scope = subprocess("scope", user_task("work"), also=event_subprocess("news", event("message", "A"), False))
    instance = start(memory, line(scope, user_task("after")))
    memory.correlate("A")
    instance.complete("work")
    assert instance.tasks == ["newsTask"]
    instance.complete("newsTask")
    assert instance.waits == ["after"]


def test_a_terminate_end_event_ends_its_own_scope_only(memory):
    abort = user_task("abort") + element("endEvent", "stop", TERMINATE) + flows("scopeStart", "abort", "stop")
    instance = start(memory, line(subprocess("scope", user_task("work"), also=abort), user_task("after")))
    instance.complete("abort")
    assert instance.tasks == ["after"]


def test_a_link_jumps_to_its_catch_event(memory):
    link = '<linkEventDefinition name="on"/>'
    first = '<startEvent id="start"/>' + throw("from", link) + flows("start", "from")
    assert start(memory, first, catch("to", link), user_task("after"), flows("to", "after")).tasks == ["after"]
