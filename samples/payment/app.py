"""A payment whose provider is down: it ends in an incident, and is retried. Run it: python samples/payment/app.py"""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from bpmnkit import Context, Engine
from bpmnkit.testing import ManualClock

provider = {"up": False}


def charge(ctx: Context) -> dict:
    if not provider["up"]:
        raise ConnectionError("the payment provider does not answer")
    return {"chargeId": f"ch-{ctx.idempotency_key[:8]}"}


def send_receipt(ctx: Context) -> None:
    print(f"receipt sent for {ctx['amount']}")


def build(url=None, clock=None) -> Engine:
    engine = Engine(url, clock=clock)
    engine.handler("charge")(charge)
    engine.handler("sendReceipt")(send_receipt)
    engine.deploy(Path(__file__).with_name("payment.bpmn"))
    return engine


if __name__ == "__main__":
    clock = ManualClock()
    with build(clock=clock) as engine:
        payment = engine.start("payment", {"amount": Decimal("49.90")})
        while engine.run_until_idle():
            clock.advance(timedelta(seconds=1))  # the model's pause between attempts

        (incident,) = engine.incidents.list(instance_id=payment.id)
        print(f"incident at {incident.element_id}: {incident.error_type}: {incident.message}")

        provider["up"] = True
        engine.incidents.retry(incident.id)
        engine.run_until_idle()
        print(f"the payment is {engine.instances.get(payment.id).status}")
