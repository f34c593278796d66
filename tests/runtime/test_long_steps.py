"""A step with a long loop keeps little of each call, yet enough to replay it."""

import gc

import pytest

from bpmnkit import Context, Engine
from tests.bpmn import flows, service, user_task
from tests.runtime.support import start, when

ROUNDS = 300
LOOP = (
    '<startEvent id="start"/><exclusiveGateway id="more" default="more-end"/><endEvent id="end"/>',
    user_task("go"),
    service("t"),
    when("more", "t", f"${{n < {ROUNDS}}}"),
    flows("start", "go", "t", "more", "end"),
)


@pytest.mark.parametrize(("change", "calls", "total"), [({"other": 1}, 300, 300), ({"late": 2}, 350, 350)])
def test_a_replay_runs_only_the_calls_whose_inputs_changed(engine, url, change, calls, total):
    run, keys = start(engine, *LOOP, n=0, total=0, late=1), []

    @engine.handler("t")
    def count(ctx):
        keys.append(ctx.idempotency_key)
        if len(keys) == ROUNDS:
            with Engine(url) as other:
                other.instances.set_variables(run.id, change)
        ctx["total"] += ctx["late"] if ctx["n"] >= 250 else 1
        return {"n": ctx["n"] + 1}

    run.complete("go")
    assert (len(keys), len(set(keys)), run.variables["total"]) == (calls, ROUNDS, total)


def test_only_the_contexts_that_a_handler_keeps_pile_up(memory):
    kept, alive = [], []

    @memory.handler("t")
    def count(ctx):
        if ctx["n"] == 200:
            kept.append(ctx)
        if ctx["n"] == ROUNDS - 1:
            alive.extend(o for o in gc.get_objects() if type(o) is Context and o.instance_id == ctx.instance_id)
        return {"n": ctx["n"] + 1}

    run = start(memory, *LOOP, n=0, name="Ann")
    run.complete("go")
    assert len(alive) < ROUNDS / 2
    assert (kept[0].instance_id, kept[0].element_id, kept[0]["name"]) == (run.id, "t", "Ann")


def test_every_round_sends_its_message(memory):
    sent = []
    memory.relay("news")(lambda message: sent.append(message.payload))
    memory.handler("t")(lambda ctx: ctx.outbox.send("news", ctx["n"]) or {"n": ctx["n"] + 1})
    start(memory, *LOOP, n=0).complete("go")
    memory.run_until_idle()
    assert sorted(sent) == list(range(ROUNDS))
