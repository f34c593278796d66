import pytest

from bpmnkit import ExecutionError
from tests.bpmn import line, service, user_task
from tests.runtime.support import ASYNC, each, recorded, start

COLLECTING = 'bpmnkit:outputCollection="prices" bpmnkit:outputElement="${price}"'


def test_a_sequential_one_takes_the_items_in_order(memory):
    calls = recorded(memory, lambda ctx: (ctx["loopCounter"], ctx["item"], ctx["nrOfCompletedInstances"]))
    start(memory, line(service("work", body=each('isSequential="true"'))), items=["a", "b"])
    assert calls == [(0, "a", 0), (1, "b", 1)]


def test_an_empty_collection_completes_at_once(memory):
    instance = start(memory, line(user_task("work", body=each(COLLECTING))), items=[])
    assert (instance.status, instance.variables["prices"]) == ("completed", [])


@pytest.mark.parametrize("size", [3, 40])
def test_the_completion_condition_cancels_the_other_children(memory, size):
    vote = user_task(
        "vote", body=each(body="<completionCondition>${nrOfCompletedInstances == 2}</completionCondition>")
    )
    instance = start(memory, line(vote, user_task("after")), items=list(range(size)))
    instance.complete("vote"), instance.complete("vote")
    assert instance.tasks == ["after"]


@pytest.mark.parametrize("size", [3, 40])
def test_results_are_collected_in_input_order(engine, size):
    instance = start(engine, line(user_task("quote", body=each(COLLECTING))), items=list(range(size)))
    for task in reversed(engine.tasks.list()):
        engine.tasks.complete(task.id, {"price": 10 * engine.tasks.variables(task.id)["item"]})
    assert instance.variables == {"items": list(range(size)), "prices": list(range(0, 10 * size, 10))}


def test_large_items_and_results_survive_the_steps_between(engine):
    engine.handler("quote")(lambda ctx: {"price": ctx["item"].upper()})
    items = [letter * 2000 for letter in "abc"]
    quote = service("quote", body=each(f'{COLLECTING} {ASYNC} isSequential="true"'))
    instance = start(engine, line(quote), items=items)
    engine.run_until_idle()
    assert instance.variables["prices"] == [item.upper() for item in items]


def test_no_more_children_than_the_cap_run_at_once(memory):
    instance = start(memory, line(user_task("work", body=each('bpmnkit:maxActive="${cap}"'))), items=[*"abcde"], cap=2)
    running = []
    while tasks := memory.tasks.list():
        running.append("".join(memory.tasks.variables(task.id)["item"] for task in tasks))
        memory.tasks.complete(tasks[-1].id)
    assert (running, instance.status) == (["ab", "ac", "ad", "ae", "a"], "completed")


def test_a_collection_that_is_no_list_is_named(memory):
    with pytest.raises(ExecutionError, match=r"the collection \$\{items\} is 'abc', not a list"):
        start(memory, line(user_task("work", body=each())), items="abc")
