import pytest

from bpmnkit import ExecutionError
from tests.bpmn import flows, user_task
from tests.runtime.support import element, start, when


def choice(default='default="size-small"'):
    tasks = "".join(map(user_task, ["small", "large", "huge"]))
    ways = (flows("size", "small") if default else "") + when("size", "large", "${n > 10}")
    gateway = element("exclusiveGateway", "size", attributes=default)
    return '<startEvent id="start"/>', gateway, tasks, flows("start", "size"), ways, when("size", "huge", "${n > 100}")


@pytest.mark.parametrize(("n", "task"), [(1, "small"), (11, "large"), (101, "large")])
def test_the_first_flow_that_holds_is_taken_or_else_the_default(memory, n, task):
    assert start(memory, *choice(), n=n).tasks == [task]


def test_with_no_flow_to_take_the_step_fails_and_leaves_nothing(memory):
    with pytest.raises(ExecutionError, match="size: no outgoing flow can be taken"):
        start(memory, *choice(default=""), n=1)
    assert memory.instances.count() == 0


def test_a_condition_must_give_true_or_false(memory):
    with pytest.raises(ExecutionError, match=r"\$\{n\} gives 1, not true or false"):
        start(memory, '<startEvent id="start"/>', user_task("next"), when("start", "next", "${n}"), n=1)
