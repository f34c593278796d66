import asyncio
import contextvars
import inspect
import multiprocessing
import threading
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
import sqlalchemy as sa
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from bpmnkit import BpmnError, ExecutionError, InvalidInput, NotFound, StoreError
from bpmnkit.application import aio, aio_types
from bpmnkit.runtime import context
from tests.application.support import Entry, book, entries, status, variables
from tests.bpmn import flows, job, line, model, service, user_task
from tests.executor.support import PATIENCE, Gate, all_ended, eventually


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


async def double(ctx):
    await asyncio.sleep(0)
    return {"n": 2 * ctx["n"]}


def test_async_handlers_run_without_a_loop_of_the_callers(engine):
    engine.deploy(model(line(service("a", "double"), job("b", "double"))))
    engine.handler("double")(double)
    instance = engine.start("main", {"n": 1})
    engine.run_until_idle()
    assert variables(engine, instance) == {"n": 4}


def test_an_async_handler_raises_like_any_other(memory):
    caught = '<boundaryEvent id="b" attachedToRef="s"><errorEventDefinition/></boundaryEvent><userTask id="t"/>'
    memory.deploy(model(line(service("s")), caught, flows("b", "t")))

    @memory.handler("s")
    async def fail(ctx):
        raise {"modelled": BpmnError("NO"), "fault": KeyError(), "cancelled": asyncio.CancelledError()}[ctx["how"]]

    assert memory.start("main", {"how": "modelled"}).status == "active"
    for how in ("fault", "cancelled"):
        with pytest.raises(ExecutionError, match=f"KeyError|{how}"):
            memory.start("main", {"how": how})


def test_topics_and_exposed_methods_may_be_async(memory):
    class Pricing:
        async def quote(self, n):
            return n + 1

    quote = '<serviceTask id="q" camunda:expression="${pricing.quote(n)}" camunda:resultVariable="n"/>'
    memory.deploy(model(line(quote, '<serviceTask id="e" camunda:type="external" camunda:topic="double"/>')))
    memory.expose("pricing", Pricing())
    memory.topic("double")(double)
    instance = memory.start("main", {"n": 1})
    memory.run_until_idle()
    assert variables(memory, instance) == {"n": 4}


def test_the_synchronous_api_works_on_a_loop_and_inside_an_async_handler(memory):
    memory.deploy(model(line(service("outer"))), model(line(service("double")), id="inner"))
    memory.handler("double")(double)

    @memory.handler("outer")
    async def outer(ctx):
        return variables(memory, memory.start("inner", {"n": 1}))

    async def main():
        return memory.start("main"), await memory.aio.start("main")

    assert [variables(memory, instance) for instance in run(main())] == [{"n": 2}] * 2


def test_aio_is_the_same_api_and_runs_handlers_on_the_callers_loop(engine):
    request = contextvars.ContextVar("request")

    @engine.handler("s")
    async def note(ctx):
        seen.append((asyncio.get_running_loop(), request.get()))

    async def main():
        request.set("r1")
        await engine.aio.deploy(model(line(user_task("t"), service("s"))))
        instance = await engine.aio.start("main")
        (task,) = await engine.aio.tasks.list(instance_id=instance.id)
        await engine.aio.tasks.complete(task.id)
        with pytest.raises(NotFound):
            await engine.aio.instances.get("nothing")
        assert (seen, status(engine, instance)) == ([(asyncio.get_running_loop(), "r1")], "completed")

    seen = []
    run(main())


def test_aio_never_blocks_the_loop(engine):
    engine.deploy(model(line(service("s"))))
    engine.handler("s")(gate := Gate())

    async def main():
        starting = asyncio.gather(*(engine.aio.start("main") for _ in range(10)))
        await asyncio.to_thread(gate.wait_for, 10)
        gate.open()
        return await starting

    assert {instance.status for instance in run(main())} == {"completed"}


def test_handlers_that_await_the_engine_cannot_exhaust_its_threads(memory):
    memory.deploy(model(line(service("s"))))
    full = asyncio.Barrier(aio.THREADS)

    @memory.handler("s")
    async def look(ctx):
        await full.wait()
        await memory.aio.instances.count()

    async def main():
        return await asyncio.gather(*(memory.aio.start("main") for _ in range(aio.THREADS)))

    assert len(run(main())) == memory.instances.count(status="completed") == aio.THREADS


def test_editors_know_every_verb_that_uses_the_store(memory):
    setup = {"complete_soon", "fetch_soon", "watch", "follow", "set_policy", "define_contract"}
    setup |= {"subscribe", "add_webhook", "define", "respect_application"}
    services = {name: service for name, service in vars(memory).items() if not name.startswith("_")}
    for name, found in services.items():
        verbs = {verb for verb, _ in inspect.getmembers(found, inspect.ismethod) if not verb.startswith("_")}
        declared = set(dir(aio_types.AsyncEngine.__annotations__[name]))
        assert {verb for verb in verbs - setup - declared if not verb.startswith("define_")} == set(), name


def test_an_executor_lives_in_an_asgi_lifespan(engine):
    engine.deploy(model(line(job("s"))))
    began, loops = threading.Event(), []

    @asynccontextmanager
    async def lifespan(app):
        app.state.stopping = asyncio.Event()
        loops.append(asyncio.get_running_loop())
        async with engine.executor():
            yield
            app.state.stopping.set()

    app = FastAPI(lifespan=lifespan)

    @app.post("/")
    async def start():
        return await engine.aio.start("main")

    @engine.handler("s")
    async def outlast(ctx):
        loops.append(asyncio.get_running_loop())
        began.set()
        await app.state.stopping.wait()

    with TestClient(app) as client:
        id = client.post("/").json()["id"]
        assert began.wait(PATIENCE)
    assert (engine.instances.get(id).status, loops) == ("completed", [loops[0]] * 2)


@pytest.mark.parametrize("direct", [False, True], ids=["run_sync", "connection"])
def test_async_handlers_write_with_their_steps(engine, database, direct):
    engine.deploy(model(line(job("s"))))

    @engine.handler("s")
    async def write(ctx):
        await asyncio.sleep(0)
        if direct:
            book(ctx.connection, ctx.business_key)
        else:
            await ctx.run_sync(book, ctx.business_key)
            await asyncio.sleep(0.001)
        assert ctx.business_key != "fails"

    keys = [f"k{n}" for n in range(9)]
    engine.start_many("main", [{}] * 10, business_keys=["fails", *keys])
    with engine.executor():
        eventually(lambda: [job.failures for job in engine.jobs.list()] == [1])
    assert entries(database) == keys


def test_blocking_the_loop_for_a_connection_that_needs_the_loop_is_an_error(memory, monkeypatch):
    monkeypatch.setattr(context, "LOOP_PATIENCE_SECONDS", 0.05)
    memory.deploy(model(line(service("s"))))
    arrived, taken = asyncio.Barrier(2), asyncio.Event()

    @memory.handler("s")
    async def write(ctx):
        await arrived.wait()
        if ctx["first"]:
            await ctx.run_sync(lambda connection: None)
            taken.set()
            await asyncio.sleep(0)
        else:
            await taken.wait()
            ctx.connection.scalar(sa.select(1))

    async def main():
        starts = (memory.aio.start("main", {"first": first}) for first in (True, False))
        return await asyncio.gather(*starts, return_exceptions=True)

    first, second = run(main())
    assert (first.status, type(second), "ctx.run_sync" in str(second)) == ("completed", StoreError, True)


def test_aio_joins_a_synchronous_session(engine, database):
    engine.deploy(model(line()))

    async def main():
        with Session(database) as session:
            await engine.aio.within(session).start("main")
            session.rollback()
            kept = await engine.within(session).aio.start("main")
            session.commit()
        return kept

    assert [run(main())] == engine.instances.list()


@asynccontextmanager
async def async_session(url, driver="psycopg"):
    url = sa.make_url(url)
    driver = "sqlite+aiosqlite" if url.get_backend_name() == "sqlite" else f"postgresql+{driver}"
    database = create_async_engine(url.set(drivername=driver))
    async with AsyncSession(database) as session:
        yield session
    await database.dispose()


@pytest.mark.parametrize(
    ("url", "driver"), [("sqlite", "aiosqlite"), ("postgresql", "psycopg"), ("postgresql", "asyncpg")], indirect=["url"]
)
def test_aio_joins_an_async_session(engine, database, url, driver):
    engine.deploy(model(line(user_task("t"), service("s"), job("later"))))
    engine.handler("later")(lambda ctx: book(ctx.connection, "job"))
    races = [1] if database.dialect.name == "postgresql" else []

    @engine.handler("s", timeout=timedelta(seconds=PATIENCE))
    async def write(ctx):
        if ctx.business_key == "raced" and races and races.pop():
            await engine.aio.instances.set_variables(ctx.instance_id, {"meanwhile": True})
        await ctx.run_sync(book, f"handler {len(ctx['large'])}")

    async def order(session, name):
        session.add(Entry(entry=name))
        joined = engine.aio.within(session)
        await joined.start("main", {"large": name * 1000}, business_key=name)
        await joined.tasks.complete((await joined.tasks.list())[0].id)

    async def main():
        async with async_session(url, driver) as session:
            with pytest.raises(InvalidInput, match=r"engine\.aio\.within"):
                engine.within(session)
            engine.start("main", {"large": ""}, business_key="raced")
            await engine.aio.within(session).tasks.complete(engine.tasks.list()[0].id)
            await session.commit()
            await order(session, "undone")
            await session.rollback()
            await order(session, "kept")
            await engine.aio.within(session).publish("Reply", message_id="e1", match={"n": 1})
            with pytest.raises(NotFound):
                await engine.aio.within(await session.connection()).start("nothing")
            assert engine.instances.count() == 1
            await session.commit()

    run(main())
    engine.run_until_idle()
    assert entries(database) == ["handler 0", "handler 4000", "job", "job", "kept"]


def test_a_cancelled_call_lets_go_of_the_callers_connection_first(engine, database, url):
    engine.deploy(model(line(service("s"))))
    engine.handler("s")(gate := Gate())

    async def main():
        async with async_session(url) as session:
            starting = asyncio.create_task(engine.aio.within(session).start("main"))
            await asyncio.to_thread(gate.wait_for)
            starting.cancel()
            assert (await asyncio.wait([starting], timeout=0.05))[1]
            gate.open()
            await asyncio.wait([starting])
            assert starting.cancelled()

    run(main())
    assert engine.instances.count() == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_engine_made_before_a_fork_works_on_both_sides(engine):
    engine.deploy(model(line(service("a", "double"), job("b", "double"))))
    engine.handler("double")(double)

    def work():
        engine.start("main", {"n": 1})
        run(engine.aio.start("main", {"n": 1}))
        with engine.executor():
            all_ended(engine)

    work()
    children = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    work()
    for child in children:
        child.join(PATIENCE)
    assert [child.exitcode for child in children] == [0, 0]
    assert [variables(engine, instance) for instance in engine.instances.list()] == [{"n": 4}] * 8
