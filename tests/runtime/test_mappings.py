from tests.bpmn import line, service, user_task
from tests.runtime.support import assign, extensions, mappings, start


def test_inputs_stay_inside_and_outputs_come_out(memory):
    memory.handler("work")(lambda ctx: {"own": ctx["own"] + 1})
    work = service("work", body=extensions(mappings({"own": "${n * 2}"}, {"result": "${own}"})))
    assert start(memory, line(work), n=1).variables == {"n": 1, "result": 3}


def test_lists_and_maps_are_built_from_their_entries(memory):
    items = "<camunda:list><camunda:value>${n}</camunda:value><camunda:value>two</camunda:value></camunda:list>"
    entries = f'<camunda:map><camunda:entry key="items">{items}</camunda:entry></camunda:map>'
    instance = start(memory, line(assign("work", "n", "${n}", extensions(mappings(outputs={"out": entries})))), n=1)
    assert instance.variables["out"] == {"items": [1, "two"]}


def test_a_mapped_value_is_a_copy(engine):
    engine.handler("work")(lambda ctx: ctx["own"].append("more"))
    work = service("work", body=extensions(mappings({"own": "${items}"}, {"longer": "${own}"})))
    items = ["x" * 2000]
    instance = start(engine, line(user_task("pause"), work), items=items)
    instance.complete("pause")
    assert instance.variables == {"items": items, "longer": [*items, "more"]}
