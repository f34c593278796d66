from types import SimpleNamespace

import pytest

from bpmnkit import ExecutionError
from tests.bpmn import line, service, user_task
from tests.runtime.support import ASYNC, call, deploy, each, extensions, mappings, recorded, start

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


@pytest.mark.parametrize("output", ["price", "${price}", "${price * one}", "${execution.getVariable('price')}"])
def test_each_child_keeps_its_own_result_however_the_output_element_is_written(memory, output):
    memory.handler("t")(lambda ctx: {"price": ctx["item"] * 10})
    loop = each(f'camunda:asyncAfter="true" bpmnkit:outputCollection="prices" bpmnkit:outputElement="{output}"')
    run = start(memory, line(service("t", body=loop)), items=[1, 2, 3], one=1)
    memory.run_until_idle()
    assert run.variables == {"items": [1, 2, 3], "one": 1, "prices": [10, 20, 30]}


def test_a_child_with_no_result_does_not_get_its_siblings(memory):
    memory.handler("t")(lambda ctx: {"price": 5} if ctx["item"] == 1 else None)
    loop = each('bpmnkit:outputCollection="prices" bpmnkit:outputElement="price"')
    assert start(memory, line(service("t", body=loop)), items=[1, 2]).variables["prices"] == [5, None]


def test_an_output_element_can_call_an_exposed_object(memory):
    memory.expose("prices", SimpleNamespace(get=lambda item: item * 10))
    loop = each('bpmnkit:outputCollection="all" bpmnkit:outputElement="${prices.get(item)}"')
    assert start(memory, line(f'<task id="t">{loop}</task>'), items=[1, 2]).variables["all"] == [10, 20]


@pytest.mark.parametrize(
    "mapping",
    [
        mappings(outputs={"price": "${item * 10}"}),
        '<bpmnkit:ioMapping><bpmnkit:output source="${item * 10}" target="price"/></bpmnkit:ioMapping>',
    ],
)
def test_a_result_from_an_output_mapping_is_collected(memory, mapping):
    run = start(memory, line(user_task("t", body=extensions(mapping) + each(COLLECTING))), items=[1, 2])
    run.complete("t", 1)
    run.complete("t")
    assert run.variables == {"items": [1, 2], "prices": [10, 20]}


def test_children_that_hand_back_all_that_they_were_given_do_not_upset_the_count(memory):
    deploy(memory, line(user_task("inner")), id="child")
    passing = extensions('<camunda:in variables="all"/><camunda:out variables="all"/>')
    run = start(memory, line(call("c", "child", passing + each()), user_task("t", body=each())), items=[1, 2, 3])
    for _ in range(3):
        run.complete("inner")
    forms = {task.id: memory.tasks.variables(task.id) for task in memory.tasks.list()}
    for id, form in forms.items():
        memory.tasks.complete(id, form)
    assert (len(forms), run.status) == (3, "completed")
