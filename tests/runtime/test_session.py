"""What a handler changes through `ctx.session`."""

from datetime import timedelta

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bpmnkit import BpmnError, Engine, ExecutionError
from tests.bpmn import line, model, service
from tests.runtime.support import boundary, event, start


class Base(DeclarativeBase):
    pass


class Bill(Base):
    __tablename__ = "bills"

    id: Mapped[int] = mapped_column(primary_key=True)
    paid: Mapped[int]


@pytest.fixture
def paid(engine, url):
    """Reads what has been committed for the one bill."""
    database = sa.create_engine(str(url).replace("postgresql://", "postgresql+psycopg://"), poolclass=sa.NullPool)
    Base.metadata.create_all(database)
    with database.begin() as connection:
        connection.execute(sa.insert(Bill).values(id=1, paid=0))

    def read():
        with database.connect() as connection:
            return connection.scalar(sa.select(Bill.paid))

    return read


def pay(ctx):
    ctx.session.get_one(Bill, 1).paid += 1


def pay_in_a_block(ctx):
    with ctx.session:
        pay(ctx)


def pay_and_commit(ctx):
    pay(ctx)
    ctx.session.commit()


def pay_and_object(ctx):
    pay(ctx)
    raise BpmnError("A")


async def pay_off_the_loop(ctx):
    await ctx.run_sync(lambda _: pay(ctx))


@pytest.mark.parametrize("timeout", [None, timedelta(seconds=30)])
@pytest.mark.parametrize("handler", [pay, pay_in_a_block, pay_and_commit, pay_and_object, pay_off_the_loop])
def test_changes_commit_with_the_step_or_not_at_all(engine, paid, handler, timeout):
    engine.handler("pay", timeout=timeout)(handler)
    engine.handler("next")(lambda ctx: {"share": 1 / ctx["parts"]})
    parts = line(service("pay"), service("next")), boundary("b", "pay", event("error"), to="next")
    with pytest.raises(ExecutionError, match="ZeroDivisionError"):
        start(engine, *parts, parts=0)
    assert paid() == 0
    assert (start(engine, *parts, parts=1).status, paid()) == ("completed", 1)


def test_a_flush_that_fails_is_the_handlers_failure(engine, paid):
    @engine.handler("pay")
    def pay_twice(ctx):
        pay(ctx)
        ctx.session.add(Bill(id=2, paid=None))

    catching = boundary("b", "pay", '<errorEventDefinition errorRef="e"/>')
    engine.deploy(model(line(service("pay")), catching, declarations='<error id="e" errorCode="IntegrityError"/>'))
    engine.start("main")
    assert ([task.element_id for task in engine.tasks.list()], paid()) == (["bTask"], 0)


def test_a_replay_does_not_pay_again(engine, url, paid):
    @engine.handler("pay")
    def pay_after_a_rival(ctx):
        with Engine(url) as other:
            other.instances.set_variables(ctx.instance_id, {"note": "urgent"})
        pay(ctx)

    run = start(engine, line('<userTask id="go"/>', service("pay")))
    run.complete("go")
    assert (run.status, paid()) == ("completed", 1)
