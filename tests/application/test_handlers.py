import asyncio
import threading
from datetime import timedelta
from decimal import Decimal

import pytest
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bpmnkit import ContractBreach, DoNotRetry, ExecutionError, HandlerTimeout, InvalidInput, RetryAfter
from tests.application.support import ANY_EXCEPTION, book, entries, rescue, status, variables
from tests.bpmn import job, line, model, service
from tests.executor.support import PATIENCE, Gate, all_ended

SHORT = timedelta(milliseconds=20)
LONG = timedelta(seconds=PATIENCE)


class Order(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid")

    unit_price: Decimal = Field(gt=0)
    quantity: int = 1


class Priced(BaseModel):
    total: Decimal


def price(ctx, order):
    return {"total": order.unit_price * order.quantity}


async def price_later(ctx, order):
    await asyncio.sleep(0)
    return Priced(**price(ctx, order))


@pytest.mark.parametrize("handler", [price, price_later])
@pytest.mark.parametrize("options", [{}, {"timeout": LONG, "concurrency": 1}], ids=["plain", "bounded"])
def test_a_handler_gets_and_gives_models(engine, handler, options):
    engine.deploy(model(line(service("price"))))
    engine.handler("price", inputs=Order, outputs=Priced, **options)(handler)
    instance = engine.start("main", {"unitPrice": "1.50", "quantity": 3, "unrelated": True})
    assert variables(engine, instance)["total"] == Decimal("4.50")


@pytest.mark.parametrize(
    ("given", "result", "said"),
    [
        ({}, None, "input variable 'unitPrice': Field required"),
        ({"unitPrice": "secret"}, None, "input variable 'unitPrice': Input should be a valid decimal"),
        ({"unitPrice": 1}, None, "output variable 'total': Field required"),
        ({"unitPrice": 1}, {"total": "secret"}, "output variable 'total'"),
        ({"unitPrice": 1}, {"total": 1, "totl": 1}, "output variable 'totl' is not declared"),
        ({"unitPrice": 1}, 7, "returned a int"),
    ],
)
def test_a_breach_names_the_variable_and_is_an_incident_at_once(engine, given, result, said):
    engine.deploy(model(line(job("price", retry="R5/PT0S")), rescue("price"), declarations=ANY_EXCEPTION))
    engine.handler("price", inputs=Order, outputs=Priced)(lambda ctx, order: result)
    engine.start("main", given)
    assert engine.run_until_idle() == 1
    (incident,) = engine.incidents.list()
    assert (incident.error_type, said in incident.message) == ("ContractBreach", True)
    assert "secret" not in incident.traceback


def test_a_breach_outside_a_job_goes_to_the_caller(memory):
    memory.deploy(model(line(service("price"))))
    memory.handler("price", inputs=Order)(price_later)
    with pytest.raises(ExecutionError, match="unitPrice") as failure:
        memory.start("main")
    assert isinstance(failure.value.__cause__, ContractBreach)


@pytest.mark.parametrize(
    "options", [{"inputs": Order}, {"outputs": dict}, {"timeout": 5}, {"timeout": timedelta(0)}, {"concurrency": 0}]
)
def test_a_bad_option_is_refused_on_registration(memory, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        memory.handler("h", **options)(lambda ctx: None)


def raising(error):
    def handler(ctx):
        raise error

    return handler


def test_do_not_retry(engine):
    engine.deploy(model(line(job("s", retry="R5/PT0S"))))
    engine.handler("s")(raising(DoNotRetry("the card is stolen")))
    engine.start("main")
    assert engine.run_until_idle() == 1
    assert [incident.message for incident in engine.incidents.list()] == ["the card is stolen"]


def test_retry_after(engine, clock):
    engine.deploy(model(line(job("s", retry="R5/PT0S"))))
    engine.handler("s")(raising(RetryAfter(timedelta(minutes=7))))
    engine.start("main")
    engine.run_until_idle()
    assert [(job.retries, job.due_at) for job in engine.jobs.list()] == [(4, clock.now() + timedelta(minutes=7))]


def test_a_thread_that_timed_out_runs_on_but_changes_nothing(engine, database):
    engine.deploy(model(line(service("s")), rescue("s"), declarations=ANY_EXCEPTION))
    go_on, ended, refusals = threading.Event(), threading.Event(), []

    @engine.handler("s", timeout=SHORT)
    def slow(ctx):
        ctx["early"] = True
        ctx.outbox.send("mail")
        go_on.wait(PATIENCE)
        ctx["late"] = True
        try:
            book(ctx.connection, "late")
        except ExecutionError as error:
            refusals.append(str(error))
        ended.set()

    instance = engine.start("main")
    go_on.set()
    assert ended.wait(PATIENCE)
    assert [task.element_id for task in engine.tasks.list()] == ["rescued"]
    assert (variables(engine, instance), entries(database), engine.jobs.list()) == ({}, [], [])
    assert "this call is over" in refusals[0]


def test_a_coroutine_that_times_out_is_cancelled_and_its_job_retried(engine):
    engine.deploy(model(line(job("s"))))
    cancelled = threading.Event()

    @engine.handler("s", timeout=10 * SHORT)
    async def slow(ctx):
        try:
            await asyncio.sleep(PATIENCE)
        finally:
            cancelled.set()

    engine.start("main")
    engine.run_until_idle()
    assert cancelled.wait(PATIENCE)
    assert [(job.retries, job.error_type) for job in engine.jobs.list()] == [(2, "HandlerTimeout")]


def test_a_thread_that_has_the_connection_is_waited_for_and_rolled_back(engine, database):
    engine.deploy(model(line(service("s"))))
    written = []

    @engine.handler("s", timeout=10 * SHORT)
    def slow(ctx):
        connection = ctx.connection
        while not ctx._visit.timed_out:
            threading.Event().wait(0.01)
        written.append(book(connection, "late"))

    with pytest.raises(ExecutionError) as failure:
        engine.start("main")
    assert (type(failure.value.__cause__), len(written), entries(database)) == (HandlerTimeout, 1, [])


def test_a_timeout_that_is_kept_changes_nothing(engine, database):
    engine.deploy(model(line(job("s"))))

    @engine.handler("s", timeout=LONG)
    def quick(ctx):
        ctx["items"].append(2)
        ctx["set"] = True
        book(ctx.connection, "kept")
        ctx.outbox.send("mail")

    engine.relay("mail")((sent := []).append)
    instance = engine.start("main", {"items": [1]})
    engine.run_until_idle()
    assert (variables(engine, instance), entries(database), len(sent)) == ({"items": [1, 2], "set": True}, ["kept"], 1)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_concurrency_limit_holds_and_spares_other_jobs(engine, awaited):
    engine.deploy(model(line(job("slow"))), model(line(job("quick")), id="other"))
    gate, ran = Gate(), threading.Event()
    engine.handler("slow", concurrency=2)((lambda ctx: asyncio.to_thread(gate, ctx)) if awaited else gate)
    engine.handler("quick")(lambda ctx: ran.set())
    slow = engine.start_many("main", [{}] * 8)
    with engine.executor(concurrency=4):
        gate.wait_for(2)
        engine.start("other")
        assert ran.wait(PATIENCE)
        assert len(gate.calls) == 2
        gate.open()
        all_ended(engine)
    assert (len(gate.calls), status(engine, slow[-1])) == (8, "completed")
