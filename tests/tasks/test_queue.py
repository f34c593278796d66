import random
from datetime import datetime
from itertools import product

import pytest

from bpmnkit import Actor, InvalidInput
from bpmnkit.tasks import Policy, having, of_type
from tests.tasks.support import ALICE, HOUR, SUE, deploy, extensions, offer, properties, start, wait

ORDERS = {
    "oldest": lambda t: t.id,
    "newest": lambda t: -int(t.id, 16),
    "priority": lambda t: (-t.priority, t.id),
    "due": lambda t: (t.due_at is None, t.due_at, t.id),
    "urgency": lambda t: (t.deadline is None, t.deadline, -t.priority, t.id),
}


def fill(engine, clock):
    pick = random.Random(5).choice
    engine.tasks.set_policy(Policy("supervisors"))
    engine.sla.define("appeal", within=2 * HOUR)
    people = 'camunda:assignee="${who}" camunda:candidateUsers="${users}" camunda:candidateGroups="${groups}"'
    attributes = extensions(properties(taskType="${type}", region="${region}"))
    deploy(engine, f'{people} camunda:priority="${{priority}}" camunda:dueDate="${{due}}"', attributes)
    choices = {
        "who": [None, None, "alice"], "users": ["", "alice", "bob"], "groups": ["", "managers", "managers,clerks"],
        "priority": [-5, 50, 90], "due": [None, "PT1H", "PT9H"], "type": ["appeal", "review"],
        "region": ["north", "o'hara \"%\"", None],
    }  # fmt: skip
    tasks = engine.tasks
    for number in range(60):
        task = start(engine, {name: pick(values) for name, values in choices.items()}, business_key=f"k{number % 7}")
        wait(engine, clock, HOUR / 15)
        match pick(range(7)):
            case 0 | 1:
                tasks.reassign(task.id, pick(["alice", "bob"]), reason="why")
            case 2:
                tasks.complete(task.id)
            case 3:
                tasks.cancel(task.id)
    return tasks.list(status="all")


def test_every_filter_order_and_page_agrees_with_python(engine, clock):
    every, now = fill(engine, clock), clock.now()

    def alices(t):
        return "alice" in (t.assignee, t.nominee, *t.candidate_users)

    cases = [
        ({}, lambda t: True),
        ({"assignee": "alice"}, lambda t: t.assignee == "alice"),
        ({"candidate_user": "bob"}, lambda t: "bob" in t.candidate_users),
        ({"candidate_group": ["clerks", "x"]}, lambda t: "clerks" in t.candidate_groups),
        ({"candidate_group": "managers", "unassigned": True}, lambda t: t.candidate_groups and not t.assignee),
        ({"involving": "alice"}, alices),
        ({"visible_to": ALICE}, lambda t: alices(t) or t.candidate_groups),
        ({"visible_to": SUE, "type": "appeal"}, lambda t: t.type == "appeal"),
        ({"business_key": "k3", "process": "main"}, lambda t: t.business_key == "k3"),
        ({"instance_id": every[4].instance_id}, lambda t: t == every[4]),
        ({"sla_status": "active"}, lambda t: t.sla_status == "active"),
        (
            {"sla_status": "breached", "attributes": {"region": "north"}},
            lambda t: t.sla_status == "breached" and t.attributes.get("region") == "north",
        ),
        ({"attributes": {"region": 'o\'hara "%"'}}, lambda t: "%" in t.attributes.get("region", "")),
        ({"where": ~of_type("appeal") | having(region=None)}, lambda t: t.type != "appeal" or len(t.attributes) == 1),
        ({"due_after": now - HOUR, "due_before": now + HOUR}, lambda t: t.due_at and -HOUR <= t.due_at - now < HOUR),
    ]
    statuses = {"open": ("pending", "claimed"), "pending": ("pending",), "all": {task.status for task in every}}
    for filters, fits in cases:
        assert any(map(fits, every)), filters
        for status, (order, rank) in product(statuses, ORDERS.items()):
            expected = sorted((task for task in every if task.status in statuses[status] and fits(task)), key=rank)
            asked = {**filters, "status": status, "order": order}
            assert engine.tasks.count(**filters, status=status) == len(expected), asked
            found = engine.tasks.list(limit=3, **asked)
            if found:
                found += engine.tasks.list(limit=2, after=found[-1], **asked)
                found += engine.tasks.list(limit=99, after=found[-1].id, **asked)
            assert found == expected, asked


def test_pages_by_offset(engine):
    tasks = [offer(engine), *(start(engine) for _ in range(4))]
    assert engine.tasks.list(visible_to=ALICE, order="priority", limit=2, offset=2) == tasks[2:4]
    assert engine.tasks.list(order="newest", offset=3) == tasks[1::-1]


def test_an_actor_in_very_many_groups(engine):
    task = offer(engine)
    for count in (90, 600):
        actor = Actor("x", ["managers", *map(str, range(count))])
        assert engine.tasks.list(visible_to=actor, order="priority", limit=5) == [task]


def test_no_groups_means_no_tasks(memory):
    offer(memory)
    assert memory.tasks.list(candidate_group=[]) == []


@pytest.mark.parametrize(
    "asked",
    [
        {"status": "done"},
        {"sla_status": "late"},
        {"order": "name"},
        {"asignee": "alice"},
        {"assignee": 5},
        {"limit": -1},
        {"visible_to": "alice"},
        {"due_before": datetime(2027, 1, 1)},
        {"attributes": "north"},
        {"where": "region = 1"},
        {"after": "absent", "order": "due"},
    ],
    ids=str,
)
def test_a_faulty_query_is_refused(memory, asked):
    with pytest.raises(InvalidInput):
        memory.tasks.list(**asked)
