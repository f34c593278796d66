import pytest

from tests.bpmn import line, service, user_task
from tests.runtime.support import COMPENSATE, compensated_by, recorded, start, throw


def loop(condition, attributes=""):
    test = f"<loopCondition>{condition}</loopCondition>" if condition else ""
    return f"<standardLoopCharacteristics {attributes}>{test}</standardLoopCharacteristics>"


@pytest.mark.parametrize(
    ("condition", "attributes", "rounds"),
    [
        ("${loopCounter lt 3}", "", 3),
        ("${false}", "", 1),
        ("${false}", 'testBefore="true"', 0),
        ("${true}", 'loopMaximum="2"', 2),
        (None, 'loopMaximum="2"', 2),
    ],
)
def test_how_often_it_runs(memory, condition, attributes, rounds):
    calls = recorded(memory, lambda ctx: ctx["loopCounter"])
    assert start(memory, line(service("work", body=loop(condition, attributes)))).status == "completed"
    assert calls == list(range(rounds))


def test_the_condition_sees_what_the_round_produced(memory):
    instance = start(memory, line(user_task("review", body=loop("${not approved}"))))
    instance.complete("review", approved=False)
    assert instance.tasks == ["review"]
    instance.complete("review", approved=True)
    assert instance.status == "completed"


def test_each_compensation_sees_the_counter_of_its_round(memory):
    calls = recorded(memory, lambda ctx: (ctx.name, ctx["loopCounter"]))
    work = service("work", body=loop(None, 'loopMaximum="2"'))
    start(memory, line(work, throw("back", COMPENSATE)), compensated_by("work", "undo"))
    assert calls == [("work", 0), ("work", 1), ("undo", 1), ("undo", 0)]
