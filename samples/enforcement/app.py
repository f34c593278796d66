"""An enforcement case, under a policy, contracts and an SLA. Run it: python samples/enforcement/app.py"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, Field

from bpmnkit import Actor, Context, Engine, Forbidden, NotFound
from bpmnkit.tasks import EVERY_TASK, Calendar, Command, Decision, Level, Policy, Selector, Task, TaskEvent, having
from bpmnkit.testing import ManualClock

OFFICE = Calendar("Europe/Berlin", {"mon-fri": "09:00-17:00"})


class CasePolicy(Policy):
    """Officers work in their own jurisdiction. Only those who are cleared learn of a confidential case."""

    def scope(self, actor: Actor) -> Selector:
        discretion = EVERY_TASK if actor.attributes.get("cleared") else having(confidential=False)
        return having(jurisdiction=actor.attributes.get("jurisdiction")) & discretion

    def allows(self, actor: Actor, action: str, task: Task) -> bool:
        return task.attributes.get("reviewer") != actor.id  # four eyes: nobody decides on their own review


class Recommendation(BaseModel):
    findings: str = Field(min_length=1, max_length=5000)
    fine: int = Field(ge=0, description="In euros")


def recommend(decision: Decision) -> dict:
    return {**decision.payload.model_dump(), "reviewer": decision.user}


def send_back(decision: Decision) -> dict:
    return {"decision": "returned", "reworkNote": decision.reason}


def issue_notice(ctx: Context) -> dict:
    return {"notice": f"N-{ctx.business_key}"}


def build(url=None, clock=None) -> Engine:
    engine = Engine(url, clock=clock)
    engine.handler("issueNotice")(issue_notice)
    engine.tasks.set_policy(CasePolicy(supervisors="supervisors"))
    engine.tasks.define_contract("review", Command("recommend", Recommendation, needs_evidence=True, sets=recommend))
    engine.tasks.define_contract(
        "approval",
        Command("approve", sets={"decision": "approved"}),
        Command("return_for_rework", needs_reason=True, sets=send_back),
        Command("dismiss", needs_reason=True, sets={"decision": "dismissed"}),
    )
    engine.sla.define("review", within=timedelta(hours=16), warn_before=timedelta(hours=4), calendar=OFFICE)
    engine.sla.define_escalation(
        "review",
        Level(notify=["supervisors"], priority=90),
        Level(after=timedelta(hours=4), add_group="senior-investigators"),
    )
    engine.deploy(Path(__file__).with_name("enforcement.bpmn"))
    return engine


def officer(name: str, *groups: str, cleared: bool = True) -> Actor:
    return Actor(name, groups, {"jurisdiction": "north", "cleared": cleared})


def run_case(engine: Engine, clock: ManualClock) -> str:
    """Take a confidential case from a Monday morning to its notice. Returns the instance's id."""
    clerk, supervisor = officer("carl", "clerks"), officer("sue", "supervisors")
    uncleared = officer("ivan", "investigators", cleared=False)
    senior = officer("sena", "senior-investigators", "investigators", "supervisors")
    report = {"subject": "Acme Ltd", "allegation": "Unlicensed disposal", "informant": "J. Doe"}
    case = engine.start("enforcement", {**report, "jurisdiction": "north", "confidential": True}, business_key="C-41")

    def next_task() -> Task:
        (task,) = engine.tasks.list(instance_id=case.id)
        return task

    def wait(**span: float) -> None:
        clock.advance(timedelta(**span))
        engine.run_until_idle()

    print("the clerk is shown", next_task().inputs)
    engine.tasks.complete(next_task().id, {"severity": "serious"}, actor=clerk)

    review = next_task()
    try:
        engine.tasks.claim(review.id, uncleared)
    except NotFound as refusal:
        print("ivan is told:", refusal)
    engine.sla.pause(review.id, "waiting for the laboratory", actor=supervisor)
    wait(days=1)
    engine.sla.resume(review.id, "the results are in", actor=supervisor)
    wait(days=1, hours=4)  # Wednesday at one: four working hours are left
    wait(hours=4)  # the deadline
    wait(hours=20)  # four working hours past it
    engine.tasks.claim(review.id, senior)
    findings = {"findings": "Twelve drums in the quarry", "fine": 5000}
    engine.tasks.command(review.id, "recommend", findings, evidence=["lab/2291"], actor=senior)

    try:
        engine.tasks.command(next_task().id, "approve", actor=senior)
    except Forbidden as refusal:
        print("sena is told:", refusal)
    engine.tasks.command(next_task().id, "return_for_rework", reason="It is a second offence", actor=supervisor)
    engine.tasks.command(next_task().id, "recommend", findings | {"fine": 9000}, evidence=["case/C-12"], actor=senior)
    engine.tasks.command(next_task().id, "approve", actor=supervisor)
    engine.run_until_idle()
    return case.id


def print_trail(engine: Engine, instance_id: str) -> None:
    for task in engine.tasks.list(instance_id=instance_id, status="all"):
        print(f"\n{task.name}" + (f" (SLA {task.sla_status})" if task.sla else ""))
        for record in engine.tasks.audit(task.id):
            remark = "DENIED" if record.denied else record.reason or ", ".join(record.evidence)
            print(f"  {record.at:%a %H:%M} UTC  {record.actor or '-':<5} {record.action:<26} {remark}".rstrip())


def alert(event: TaskEvent) -> None:
    print(f"{event.at:%a %H:%M} UTC  {event.type}", *event.details.get("notify", ()))


if __name__ == "__main__":
    clock = ManualClock(datetime(2027, 3, 1, 8, tzinfo=UTC))
    with build(clock=clock) as engine:
        engine.tasks.subscribe(alert, types=["task.sla_warned", "task.sla_breached", "task.sla_escalated"])
        print_trail(engine, run_case(engine, clock))
