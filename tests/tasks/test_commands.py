from decimal import Decimal

import pytest
import sqlalchemy as sa
from pydantic import BaseModel, Field

from bpmnkit import Actor, Conflict, Engine, Forbidden, InvalidInput
from bpmnkit.tasks import Command
from tests.bpmn import service
from tests.tasks.support import ALICE, BOB, HOUR, actions, boundary, offer

CHIEF = Actor("chief", ["managers", "chiefs"])


class Fine(BaseModel):
    amount: Decimal = Field(gt=0)


def contracted(engine, hook=None, **model):
    engine.tasks.define_contract(
        "review",
        Command("fine", Fine, needs_evidence=True, sets={"decision": "fined"}, hook=hook),
        Command("drop", needs_reason=True, groups=["chiefs"], sets=lambda decision: {"why": decision.reason}),
        Command("defer", allows=lambda actor, task: task.assignee == actor.id),
    )
    return offer(engine, **model)


def test_a_command_sets_its_variables_and_is_recorded(memory):
    task = contracted(memory)
    done = memory.tasks.command(task.id, "fine", {"amount": "9.50"}, evidence=["photo/1"], actor=ALICE)
    assert (done.status, done.command) == ("completed", "fine")
    assert memory.instances.variables(task.instance_id) == {"amount": Decimal("9.50"), "decision": "fined"}
    assert memory.tasks.audit(task.id)[-1].evidence == ("photo/1",)


@pytest.mark.parametrize(
    ("name", "arguments", "fields"),
    [
        ("fine", {"payload": {"amount": -77}, "evidence": ["x"]}, {"amount"}),
        ("fine", {"payload": {"amount": 1}, "evidence": [" "]}, {"$evidence"}),
        ("fine", {}, {"amount", "$evidence"}),
        ("drop", {"reason": " "}, {"$reason"}),
        ("drop", {"reason": "x", "payload": {"extra": -77}}, {"extra"}),
    ],
)
def test_a_refused_command_names_each_fault_and_changes_nothing(memory, name, arguments, fields):
    task = contracted(memory)
    with pytest.raises(InvalidInput) as refusal:
        memory.tasks.command(task.id, name, actor=CHIEF, **arguments)
    assert set(refusal.value.fields) == fields
    assert memory.tasks.get(task.id) == task
    assert "-77" not in memory.tasks.audit(task.id)[-1].denied


def test_an_unknown_command_lists_the_known(memory):
    with pytest.raises(InvalidInput, match="it has fine, drop, defer"):
        memory.tasks.command(contracted(memory).id, "fin", actor=ALICE)


def test_the_contract_says_who_may_give_a_command(memory):
    task = contracted(memory)
    assert [command.name for command in memory.tasks.form(task.id, ALICE).commands] == ["fine"]
    with pytest.raises(Forbidden):
        memory.tasks.command(task.id, "drop", reason="minor", actor=ALICE)
    memory.tasks.claim(task.id, CHIEF)
    assert [command.name for command in memory.tasks.form(task.id, CHIEF).commands] == ["fine", "drop", "defer"]
    assert memory.tasks.command(task.id, "drop", reason="minor", actor=CHIEF).submitted == {"why": "minor"}


def test_there_is_no_way_round_the_contract(engine, url):
    task = contracted(engine, beside=boundary("<errorEventDefinition/>"))
    with Engine(url) as without_the_contract:
        for tasks in (engine.tasks, without_the_contract.tasks):
            with pytest.raises(Forbidden, match="only by a command"):
                tasks.complete(task.id)
            with pytest.raises(Forbidden, match="only by a command"):
                tasks.raise_error(task.id, "E", actor=ALICE)


@pytest.fixture
def ledger(url):
    """A table of the application's, in the same database."""
    database = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with database.begin() as connection:
        connection.execute(sa.text("CREATE TABLE fines (amount integer)"))
    yield database
    database.dispose()


def fines(ledger):
    with ledger.connect() as connection:
        return connection.scalars(sa.text("SELECT amount FROM fines")).all()


def test_a_hooks_writes_commit_with_the_task_or_not_at_all(engine, ledger):
    def book(decision, connection):
        connection.execute(sa.text("INSERT INTO fines VALUES (:n)"), {"n": int(decision.payload.amount)})
        if decision.payload.amount > 100:
            raise InvalidInput("that is above the legal limit")

    task = contracted(engine, book)
    with pytest.raises(InvalidInput, match="legal limit"):
        engine.tasks.command(task.id, "fine", {"amount": 101}, evidence=["x"], actor=ALICE)
    assert (fines(ledger), engine.tasks.get(task.id)) == ([], task)
    for _ in range(2):
        engine.tasks.command(task.id, "fine", Fine(amount=5), evidence=["x"], actor=ALICE, idempotency_key="k")
    assert (fines(ledger), actions(engine, task)) == ([5], ["create", "(command:fine)", "command:fine"])


def test_a_hook_may_be_a_coroutine(memory):
    decided = []

    async def note(decision, connection):
        decided.append(decision.command)

    memory.tasks.command(contracted(memory, note).id, "fine", {"amount": 1}, evidence=["x"])
    assert decided == ["fine"]


def test_the_callers_rollback_undoes_a_change_but_not_a_denial(engine, ledger):
    task = offer(engine)
    with pytest.raises(Forbidden), ledger.begin() as connection:
        engine.within(connection).tasks.claim(task.id, ALICE)
        engine.within(connection).tasks.complete(task.id, actor=BOB)
    assert (engine.tasks.get(task.id), actions(engine, task)) == (task, ["create", "(complete)"])


def test_a_stale_version_is_a_conflict(memory):
    memory.sla.define("review", within=HOUR)
    task = offer(memory)
    memory.tasks.claim(task.id, ALICE, expected_version=task.version)
    with pytest.raises(Conflict, match="version 2, not 1"):
        memory.tasks.complete(task.id, actor=ALICE, expected_version=task.version)
    with pytest.raises(Conflict, match="version 2, not 1"):
        memory.sla.pause(task.id, "why", expected_version=task.version)


def test_a_repeat_returns_the_first_result(engine):
    calls = []
    engine.handler("book")(lambda ctx: calls.append(ctx.instance_id))
    task = offer(engine, then=[service("book")])
    claimed = engine.tasks.claim(task.id, ALICE, idempotency_key="a", expected_version=1)
    done = engine.tasks.complete(task.id, {"x": 1, "y": 2}, actor=ALICE, idempotency_key="b")

    assert engine.tasks.claim(task.id, ALICE, idempotency_key="a", expected_version=1) == claimed
    assert engine.tasks.complete(task.id, {"y": 2, "x": 1}, actor=ALICE, idempotency_key="b") == done
    assert (len(calls), actions(engine, task)) == (1, ["create", "claim", "complete"])
    for variables, actor in (({"x": 1, "y": 3}, ALICE), ({"x": 1, "y": 2}, BOB)):
        with pytest.raises(Conflict, match="used for another request"):
            engine.tasks.complete(task.id, variables, actor=actor, idempotency_key="b")
