"""A regulatory screening: ask a provider through the outbox, and route on its reply, however that arrives.

Run it: python samples/screening/app.py
"""

from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel

from bpmnkit import Context, Engine, InboxMessage, OutboxMessage
from bpmnkit.testing import ManualClock

provider: dict[str, dict] = {}  # stands in for the provider's API: the requests that it has had, by id


class Case(BaseModel):
    party: str


def prepare(ctx: Context, case: Case) -> dict:
    # The same on every attempt and new on every round, so a reply to an earlier round fits nothing.
    return {"requestId": ctx.idempotency_key, "searchName": " ".join(case.party.upper().split())}


def send(ctx: Context) -> None:
    # This commits together with the wait for the reply, and leaves only after that.
    ctx.outbox.send("screening", {"case": ctx.business_key, "name": ctx["searchName"]}, key=ctx["requestId"])


def call_provider(message: OutboxMessage) -> None:
    provider[message.key] = message.payload  # a relay may run twice, so the provider gets the key


def receive(engine: Engine, event_id: str, case: str, request_id: str, verdict: str) -> InboxMessage:
    """What the provider's webhook calls."""
    return engine.publish(
        "ScreeningResult",
        business_key=case,
        match={"requestId": request_id},
        variables={"verdict": verdict},
        message_id=event_id,
        ttl=timedelta(hours=1),
    )


def build(url=None, clock=None) -> Engine:
    engine = Engine(url, clock=clock)
    engine.handler("prepareScreening", inputs=Case)(prepare)
    engine.handler("sendScreening")(send)
    engine.relay("screening", timeout=timedelta(seconds=10))(call_provider)
    engine.deploy(Path(__file__).with_name("screening.bpmn"))
    return engine


if __name__ == "__main__":
    clock = ManualClock()
    with build(clock=clock) as engine:
        case = engine.start("screening", {"party": "Acme Ltd"}, business_key="C-1")
        engine.run_until_idle()

        clock.advance(timedelta(hours=4))
        engine.run_until_idle()
        (task,) = engine.tasks.list(instance_id=case.id)
        print(f"no answer in four hours: {task.name}")
        engine.tasks.complete(task.id, {"decision": "resend"})
        engine.run_until_idle()

        first, second = provider
        print("a late reply to the first request is", receive(engine, "e1", "C-1", first, "hit").status)
        print("a reply for an unknown case is", receive(engine, "e2", "C-9", second, "hit").status)
        print("the reply to the second request is", receive(engine, "e3", "C-1", second, "clear").status)
        print("the same reply again is a duplicate:", receive(engine, "e3", "C-1", second, "clear").duplicate)
        print(f"C-1 is {engine.instances.get(case.id).status}:", engine.instances.variables(case.id)["verdict"])

        clock.advance(timedelta(hours=1))
        print("dead letters:", [letter.message_id for letter in engine.inbox.dead_letters()])
