"""An expense claim: checked by a job, approved by a manager, then paid. Run it: python samples/expense/app.py"""

from pathlib import Path

from bpmnkit import Actor, BpmnError, Context, Engine


def check_policy(ctx: Context) -> dict:
    if ctx["claimed"] > 10_000:
        raise BpmnError("POLICY_VIOLATION", "claims above 10,000 go through purchasing")
    return {"withinPolicy": ctx["claimed"] <= 100}


def reimburse(ctx: Context) -> dict:
    # A real bank gets the key with the transfer, so that a retry cannot pay twice.
    return {"transfer": f"T-{ctx.idempotency_key[:8]}"}


def build(url=None, clock=None) -> Engine:
    engine = Engine(url, clock=clock)
    engine.handler("checkPolicy")(check_policy)
    engine.handler("reimburse")(reimburse)
    engine.deploy(Path(__file__).with_name("expense.bpmn"))
    return engine


if __name__ == "__main__":
    with build() as engine:
        claim = engine.start("expense", {"amount": 1500}, business_key="E-17")
        engine.run_until_idle()

        (task,) = engine.tasks.list(instance_id=claim.id)
        print(f"{claim.business_key} waits for {task.candidate_groups[0]}: {task.name}")
        alice = Actor("alice", groups=["managers"])
        engine.tasks.claim(task.id, alice)
        engine.tasks.complete(task.id, {"approved": True}, actor=alice)
        engine.run_until_idle()

        path = [event.element_id for event in engine.history.list(instance_id=claim.id, type="entered")]
        print("path:", " -> ".join(path))
        print(f"{claim.business_key} is {engine.instances.get(claim.id).status}:", engine.instances.variables(claim.id))
