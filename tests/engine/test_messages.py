from uuid import UUID

import pytest

from bpmnkit import Conflict, NotFound
from tests.bpmn import line, model, user_task

PAID = '<message id="m" name="Paid"/>'
RECEIVE = '<receiveTask id="wait" messageRef="m">{}</receiveTask>'


@pytest.fixture
def orders(engine):
    engine.deploy(model(line(RECEIVE.format("")), declarations=PAID))
    return [
        engine.start("main", {"shop": 1, "order": n, "ref": UUID(int=n)}, business_key=f"K{n}").id for n in range(3)
    ]


def test_a_message_finds_its_receiver_by_key_instance_or_values(engine, orders):
    assert engine.correlate("Paid", business_key="K0", variables={"paid": True})[0].id == orders[0]
    assert engine.correlate("Paid", match={"shop": 1.0, "ref": UUID(int=2)})[0].id == orders[2]
    assert engine.correlate("Paid", instance_id=orders[1])[0].status == "completed"
    assert engine.instances.variables(orders[0])["paid"] is True


@pytest.mark.parametrize(
    "asked",
    [
        {"business_key": "K9"},
        {"match": {"order": "1"}},
        {"match": {"order": True}},
        {"business_key": "K0", "match": {"order": 1}},
    ],
)
def test_no_receiver_is_an_error(engine, orders, asked):
    with pytest.raises(NotFound, match="nothing waits"):
        engine.correlate("Paid", **asked)


def test_several_receivers_need_all(engine, orders):
    with pytest.raises(Conflict, match="several"):
        engine.correlate("Paid", match={"shop": 1})
    assert [reached.id for reached in engine.correlate("Paid", match={"shop": 1}, all=True)] == orders


def test_matching_follows_a_variable_that_changes(engine, orders):
    engine.instances.set_variables(orders[0], {"order": 7})
    assert engine.correlate("Paid", match={"order": 0}, all=True) == []
    assert engine.correlate("Paid", match={"order": 7})[0].id == orders[0]


@pytest.mark.parametrize("children", [3, 250])
def test_matching_sees_a_multi_instance_childs_own_variables(engine, children):
    each = '<multiInstanceLoopCharacteristics camunda:collection="${items}" camunda:elementVariable="item"/>'
    engine.deploy(model(line(RECEIVE.format(each), user_task("done")), declarations=PAID))
    instance = engine.start("main", {"items": list(range(children))})
    engine.correlate("Paid", match={"item": 1})
    assert len(engine.instances.waits(instance.id)) == children - 1
    assert engine.correlate("Paid", match={"item": 1}, all=True) == []
    engine.correlate("Paid", all=True)
    assert [task.element_id for task in engine.tasks.list()] == ["done"]


@pytest.mark.parametrize("by", [(), ("instance_id",), ("business_key",), ("instance_id", "business_key")])
def test_a_value_that_a_child_shares_with_its_instance_reaches_it_once(engine, by):
    each = '<multiInstanceLoopCharacteristics camunda:collection="${items}" camunda:elementVariable="item"/>'
    engine.deploy(model(line(RECEIVE.format(each)), declarations=PAID))
    instance = engine.start("main", {"items": list(range(250)), "item": 0}, business_key="K")
    known = {"instance_id": instance.id, "business_key": "K"}
    engine.correlate("Paid", match={"item": 0}, **{name: known[name] for name in by})
    assert len(engine.instances.waits(instance.id)) == 249


def test_an_instance_and_a_business_key_must_both_fit(engine, orders):
    assert engine.correlate("Paid", instance_id=orders[0], business_key="K1", all=True) == []
    assert engine.correlate("Paid", instance_id=orders[1], business_key="K1")[0].id == orders[1]
