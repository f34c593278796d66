import pytest

from tests.bpmn import flows, user_task
from tests.runtime.support import boundary, element, event, start, when

MODEL = (
    '<startEvent id="start"/>',
    element("inclusiveGateway", "split") + element("inclusiveGateway", "join"),
    user_task("left") + user_task("right") + user_task("after"),
    flows("start", "split") + when("split", "left", "${left}") + when("split", "right", "${right}"),
    flows("left", "join", "after") + flows("right", "join"),
)


@pytest.mark.parametrize(("right", "tasks"), [(True, ["right"]), (False, ["after"])])
def test_the_join_waits_only_for_branches_that_were_taken(memory, right, tasks):
    instance = start(memory, *MODEL, left=True, right=right)
    instance.complete("left")
    assert instance.tasks == tasks


def test_the_join_goes_on_when_the_other_branch_leaves_by_a_boundary_event(engine):
    instance = start(engine, *MODEL, boundary("away", "right", event("message", "A")), left=True, right=True)
    instance.complete("left")
    engine.correlate("A")
    assert instance.tasks == ["after", "awayTask"]
