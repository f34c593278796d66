from tests.bpmn import flows, service, user_task
from tests.runtime.support import element, recorded, start


def fork_and_join(make):
    gateways = element("parallelGateway", "fork") + element("parallelGateway", "join")
    ways = flows("start", "fork", "left", "join", "after") + flows("fork", "right", "join")
    return '<startEvent id="start"/>', gateways, make("left"), make("right"), user_task("after"), ways


def test_the_join_waits_for_both_branches_and_keeps_the_variables_of_each(engine):
    instance = start(engine, *fork_and_join(user_task))
    instance.complete("right", y=2)
    assert instance.tasks == ["left"]
    instance.complete("left", x=1)
    assert (instance.tasks, instance.variables) == (["after"], {"x": 1, "y": 2})


def test_branches_run_in_document_order(memory):
    calls = recorded(memory)
    start(memory, *fork_and_join(service))
    assert calls == ["left", "right"]


def test_flows_split_and_merge_without_a_gateway_but_do_not_join(memory):
    tasks = element("task", "left") + element("task", "right") + user_task("after")
    ways = flows("start", "left", "after") + flows("start", "right", "after")
    assert start(memory, '<startEvent id="start"/>', tasks, ways).tasks == ["after", "after"]
