"""Pages of the work queue among 1,000,000 tasks, all made through the API and nearly all still open."""

import random
import statistics
from collections.abc import Iterator
from datetime import timedelta

import sqlalchemy as sa

from benchmarks.figures import Figure, check, seconds
from bpmnkit import Actor, Engine
from bpmnkit.tasks import Policy, Selector, Task, having
from bpmnkit.testing import ManualClock
from tests.bpmn import line, model, user_task

TASKS = 1_000_000
BATCH = 2000
PAGE = 50
ME = Actor("me", ["g1", "g2", "g3"], {"jurisdictions": ["j1", "j2", "j3", "j4", "j5"]})
CHIEF = Actor("chief", ["supervisors"], ME.attributes)

MODEL = line(
    user_task(
        "review",
        'camunda:assignee="${user}" camunda:candidateGroups="${group}" camunda:priority="${priority}" '
        'camunda:dueDate="PT${minutes}M"',
        '<extensionElements><camunda:properties><camunda:property name="jurisdiction" value="${jurisdiction}"/>'
        '<camunda:property name="taskType" value="${type}"/></camunda:properties></extensionElements>',
    )
)


class Jurisdictions(Policy):
    def scope(self, actor: Actor) -> Selector:
        return having(jurisdiction=actor.attributes["jurisdictions"])


# Each query with its order, and what every task that it finds must meet.
QUERIES = {
    "mine by due date": (
        {"assignee": ME.id, "visible_to": ME, "order": "due"},
        lambda task: task.due_at,
        lambda task: task.assignee == ME.id,
    ),
    "my groups' unclaimed by priority": (
        {"candidate_group": ME.groups, "status": "pending", "unassigned": True, "visible_to": ME, "order": "priority"},
        lambda task: -task.priority,
        lambda task: task.assignee is None and task.candidate_groups[0] in ME.groups,
    ),
    "breached by jurisdiction": (
        {"sla_status": "breached", "attributes": {"jurisdiction": "j2"}, "visible_to": CHIEF},
        lambda task: task.id,
        lambda task: task.sla_status == "breached" and task.attributes["jurisdiction"] == "j2",
    ),
}


def case(chance: random.Random) -> dict[str, object]:
    """One task in twenty is mine, three in twenty are my groups', and one in twenty will breach its SLA."""
    return {
        "user": chance.choices(["", ME.id, f"u{chance.randrange(1000)}"], [14, 1, 5])[0],
        "group": f"g{chance.randrange(20)}",
        "priority": chance.randrange(100),
        "minutes": chance.randrange(1, 100_000),
        "jurisdiction": f"j{chance.randrange(10)}",
        "type": "urgent" if chance.random() < 0.05 else "usual",
    }


def fill(engine: Engine, url: str, clock: ManualClock, count: int) -> None:
    chance = random.Random(1)
    engine.tasks.set_policy(Jurisdictions("supervisors"))
    engine.sla.define("urgent", within=timedelta(hours=1))
    engine.deploy(model(MODEL))
    application = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    for done in range(0, count, BATCH):
        started = engine.start_many("main", [case(chance) for _ in range(min(BATCH, count - done))])
        with application.begin() as connection:  # a few are claimed, and some of those completed
            tasks = engine.within(connection).tasks
            for number, instance in enumerate(started[:10]):
                (task,) = tasks.list(instance_id=instance.id)
                tasks.complete(task.id) if number % 2 else tasks.claim(task.id, ME.id)
    application.dispose()
    clock.advance(timedelta(hours=1))
    engine.run_until_idle()


def pages(engine: Engine, filters: dict[str, object]) -> tuple[list[float], list[Task]]:
    """The milliseconds that each of up to twenty pages takes, and their tasks."""
    times: list[float] = []
    found: list[Task] = []

    def turn() -> None:
        found.extend(engine.tasks.list(limit=PAGE, after=found[-1] if found else None, **filters))

    while len(found) == len(times) * PAGE < 20 * PAGE:
        times.append(seconds(turn) * 1000)
    return times, found


def measure(engine: Engine) -> Iterator[Figure]:
    for name, (filters, rank, fits) in QUERIES.items():
        rounds, found = zip(*(pages(engine, filters) for _ in range(5)), strict=True)
        every = engine.tasks.list(**filters)
        check(every and all(map(fits, every)) and every == sorted(every, key=rank), f"{name} found the wrong tasks")
        check(found[-1] == every[: 20 * PAGE], f"the pages of {name} are not the start of the whole list")
        slowest = max(map(statistics.median, zip(*rounds, strict=True)))
        yield Figure(f"{name}: slowest of {len(rounds[0])} pages of {PAGE}", slowest, "ms", at_most=20)


def run(url: str, scale: float) -> Iterator[Figure]:
    count, clock = max(int(TASKS * scale), BATCH), ManualClock()
    with Engine(url, clock=clock) as engine:
        fill(engine, url, clock, count)
        check(engine.tasks.count(status="all") == count, "tasks are missing")
        yield Figure("tasks", count, "")
        yield from measure(engine)
