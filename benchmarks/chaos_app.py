"""The process that the chaos run drives: a fork with exclusive jobs, a timer, an outbox request and its reply."""

import os
import time
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa

from benchmarks.workers import application_database
from bpmnkit import Context, Engine
from bpmnkit.persistence.sql import database_time
from bpmnkit.persistence.tables.core import jobs
from tests.bpmn import flows, job, model, timer

STEPS = ("ask", "book", "recheck", "settle", "close")
MODEL = model(
    '<startEvent id="start"/><parallelGateway id="split"/><parallelGateway id="join"/><endEvent id="end"/>',
    *(job(step, "step") for step in STEPS),
    f'<intermediateCatchEvent id="pause">{timer("PT0.1S")}</intermediateCatchEvent>',
    '<receiveTask id="reply" messageRef="m"/>',
    flows("start", "split", "ask", "reply", "settle", "join", "close", "end"),
    flows("split", "book", "pause", "recheck", "join"),
    declarations='<message id="m" name="Reply"/>',
)
LEDGER = sa.Table("ledger", sa.MetaData(), sa.Column("business_key", sa.Text), sa.Column("step", sa.Text))


def build() -> Engine:
    engine = Engine(os.environ["BPMNKIT_DB"])
    journal = os.open(os.environ["JOURNAL"], os.O_WRONLY | os.O_APPEND)

    database = application_database(os.environ["BPMNKIT_DB"])

    def live_lease(ctx: Context) -> str | None:
        """The token of the lease on this call's job, unless that has run out."""
        this = (jobs.c.instance_id == ctx.instance_id, jobs.c.element_id == ctx.element_id, jobs.c.exclusive)
        with suppress(sa.exc.SQLAlchemyError), database.connect() as connection:
            return connection.scalar(sa.select(jobs.c.lease).where(*this, jobs.c.lease_until > database_time()))
        return None

    @engine.handler("step")
    def step(ctx: Context) -> dict[str, int]:
        lease, began = live_lease(ctx), time.monotonic()  # the same clock in every process of this host
        time.sleep(0.001)
        ctx.connection.execute(LEDGER.insert().values(business_key=ctx.business_key, step=ctx.element_id))
        if ctx.element_id == "ask":
            ctx.outbox.send("requests", {"key": ctx.business_key})
        ended, leased = time.monotonic(), lease is not None and lease == live_lease(ctx)
        os.write(journal, f"{ctx.business_key} {leased} {os.getpid()} {began} {ended}\n".encode())
        return {ctx.element_id: True, "steps": ctx.get("steps", 0) + 1}

    @engine.relay("requests")
    def answer(message) -> None:
        key = message.payload["key"]
        engine.publish("Reply", business_key=key, message_id=key, variables={"reply": key}, ttl=timedelta(hours=1))

    return engine
