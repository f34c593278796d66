import pytest

from tests.bpmn import line, user_task
from tests.runtime.support import boundary, event, start, subprocess, throw

SCOPE = line(subprocess("scope", throw("raise", event("escalation", "A")), user_task("next")))


@pytest.mark.parametrize(("interrupting", "tasks"), [(True, ["helpTask"]), (False, ["helpTask", "next"])])
def test_the_thrower_goes_on_unless_it_is_interrupted(memory, interrupting, tasks):
    assert start(memory, SCOPE, boundary("help", "scope", event("escalation", "A"), interrupting)).tasks == tasks


def test_an_escalation_needs_no_catcher(memory):
    assert start(memory, SCOPE, boundary("help", "scope", event("escalation", "B"))).tasks == ["next"]
