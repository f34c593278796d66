from datetime import timedelta

import pytest

from bpmnkit import Actor, Conflict, ExecutionError, Forbidden, InvalidInput, NotFound
from bpmnkit.tasks import Policy
from tests.bpmn import flows, line, model, service, timer, user_task
from tests.tasks.support import (
    ALICE,
    BOB,
    EVE,
    HOUR,
    MANAGERS,
    SUE,
    actions,
    boundary,
    deploy,
    extensions,
    offer,
    start,
    wait,
    waiting_at,
)  # fmt: skip


def test_a_task_is_claimed_completed_and_stays_readable(engine, clock):
    task = offer(engine, f'{MANAGERS} name="Review" camunda:priority="70" camunda:dueDate="PT1H"')
    assert (task.status, task.name, task.priority, task.due_at) == ("pending", "Review", 70, clock.now() + HOUR)

    claimed = engine.tasks.claim(task.id, ALICE)
    assert (claimed.status, claimed.assignee, claimed.version) == ("claimed", "alice", 2)
    submitted = {"approved": True, "notes": "x" * 5000, "until": clock.now()}
    done = engine.tasks.complete(task.id, submitted, actor=ALICE)

    assert done == engine.tasks.get(task.id, ALICE)
    assert (done.status, done.ended_by, done.completed_at) == ("completed", "alice", clock.now())
    assert done.submitted == engine.instances.variables(task.instance_id) == submitted
    assert engine.tasks.list() == []


def test_a_second_claim_hears_who_was_first(memory):
    task = memory.tasks.claim(offer(memory, MANAGERS).id, ALICE)
    for actor, holder in ((ALICE, "you"), (BOB, "someone else")):
        with pytest.raises(Conflict, match=f"is claimed by {holder}$"):
            memory.tasks.claim(task.id, actor)


def test_a_modelled_assignee_finds_the_task_pending_and_gets_it_back(memory):
    task = offer(memory, f'camunda:assignee="carol" {MANAGERS}')
    assert (task.status, task.assignee) == ("pending", "carol")
    memory.tasks.claim(task.id, ALICE)
    released = memory.tasks.unclaim(task.id, ALICE)
    assert (released.status, released.assignee, released.claimed_at) == ("pending", "carol", None)
    assert memory.tasks.complete(task.id, actor=Actor("carol")).status == "completed"


def test_reassigning_takes_a_reason_and_shuts_out_the_last_holder(memory):
    memory.tasks.set_policy(Policy("supervisors"))
    task = offer(memory)
    memory.tasks.claim(task.id, ALICE)
    with pytest.raises(InvalidInput, match="needs a reason"):
        memory.tasks.reassign(task.id, EVE, reason=" ", actor=SUE)
    memory.tasks.reassign(task.id, EVE, reason="on leave", actor=SUE)
    with pytest.raises(Forbidden):
        memory.tasks.complete(task.id, actor=ALICE)
    assert memory.tasks.complete(task.id, actor=EVE).ended_by == "eve"


def test_a_delegate_resolves_back_to_the_first_owner(memory):
    task = offer(memory)
    lent = memory.tasks.delegate(task.id, BOB, actor=ALICE)
    assert (lent.status, lent.assignee, lent.owner) == ("pending", "bob", "alice")
    memory.tasks.delegate(task.id, EVE, actor=BOB)
    back = memory.tasks.resolve(task.id, EVE)
    assert (back.status, back.assignee, back.owner) == ("claimed", "alice", None)


def test_a_delegate_may_complete(memory):
    task = offer(memory)
    memory.tasks.delegate(task.id, EVE, actor=ALICE)
    done = memory.tasks.complete(task.id, actor=EVE)
    assert (done.ended_by, done.owner) == ("eve", "alice")


def test_a_boundary_event_cancels_with_its_cause(engine, clock):
    task = offer(engine, beside=boundary(timer("PT1H")))
    wait(engine, clock, HOUR)
    ended = engine.tasks.get(task.id)
    assert ended.status == "cancelled" and "event" in ended.cause
    assert engine.tasks.audit(task.id)[-1].reason == ended.cause


def test_a_terminate_end_event_cancels_with_its_cause(memory):
    stop = user_task("other") + '<endEvent id="stop"><terminateEventDefinition/></endEvent>'
    deploy(memory, beside=stop + flows("start", "other", "stop"))
    memory.start("main")
    tasks = {task.element_id: task for task in memory.tasks.list()}
    memory.tasks.complete(tasks["other"].id)
    ended = memory.tasks.get(tasks["review"].id)
    assert ended.status == "cancelled" and "stop" in ended.cause


def test_cancelling_the_instance_cancels_with_its_reason(memory):
    task = offer(memory)
    memory.instances.cancel(task.instance_id, "withdrawn")
    ended = memory.tasks.get(task.id)
    assert ended.status == "cancelled" and "withdrawn" in ended.cause


def test_cancel_raises_an_incident_whose_retry_offers_the_task_again(engine):
    task = offer(engine)
    engine.tasks.claim(task.id, ALICE)
    cancelled = engine.tasks.cancel(task.id, "a duplicate")
    assert (cancelled.status, cancelled.cause) == ("cancelled", "a duplicate")
    assert engine.tasks.cancel(task.id) == cancelled
    assert engine.instances.get(task.instance_id).status == "active"

    (incident,) = engine.incidents.list()
    engine.incidents.retry(incident.id)
    engine.run_until_idle()

    (again,) = engine.tasks.list()
    assert again.id != task.id
    assert (again.status, again.assignee, again.candidate_groups) == ("pending", None, ("managers",))
    engine.tasks.complete(again.id, actor=BOB)
    assert engine.instances.get(task.instance_id).status == "completed"
    assert engine.jobs.list() == []
    with pytest.raises(Conflict, match="completed"):
        engine.tasks.cancel(again.id)


def test_a_cancelled_tasks_incident_ends_with_its_element(memory, clock):
    task = offer(memory, beside=boundary(timer("PT1H")))
    memory.tasks.cancel(task.id)
    wait(memory, clock, HOUR)
    assert (memory.incidents.list(), waiting_at(memory, task)) == ([], ["aside"])


def test_a_failing_handler_behind_the_task_leaves_it_open(memory):
    memory.handler("book")(lambda ctx: 1 / 0)
    task = offer(memory, then=[service("book")])
    with pytest.raises(ExecutionError):
        memory.tasks.complete(task.id, {"approved": True}, actor=ALICE)
    assert memory.tasks.get(task.id) == task


def test_comments_and_evidence(memory):
    task = offer(memory)
    memory.tasks.comment(task.id, " Seen on site\0 ", evidence=["photo/1"], actor=ALICE)
    memory.tasks.comment(task.id, evidence="photo/2", actor=BOB)
    with pytest.raises(InvalidInput):
        memory.tasks.comment(task.id, "  ", actor=BOB)
    with pytest.raises(NotFound):
        memory.tasks.comments(task.id, EVE)
    assert [(one.author, one.text, one.evidence) for one in memory.tasks.comments(task.id, BOB)] == [
        ("alice", "Seen on site\\0", ("photo/1",)),
        ("bob", "", ("photo/2",)),
    ]


def test_hand_over_puts_a_successor_in_every_role(engine):
    deploy(engine, f'{MANAGERS} camunda:assignee="${{who}}" camunda:candidateUsers="${{users}}"')
    named, candidate = start(engine, {"who": "alice", "users": ""}), start(engine, {"who": "", "users": "alice,bob"})
    held, lent, other = (start(engine, {"who": None, "users": None}) for _ in range(3))
    engine.tasks.claim(held.id, ALICE)
    engine.tasks.delegate(lent.id, BOB, actor=ALICE)

    handed = engine.tasks.hand_over("alice", "dana", reason="she has left")

    assert [(task.id, task.assignee, task.owner, task.candidate_users) for task in handed] == [
        (named.id, "dana", None, ()),
        (candidate.id, None, None, ("dana", "bob")),
        (held.id, "dana", None, ()),
        (lent.id, "bob", "dana", ()),
    ]
    assert engine.tasks.list(involving="alice") == []
    assert engine.tasks.get(other.id) == other


@pytest.mark.parametrize(("interrupts", "waiting"), [("true", ["aside"]), ("false", ["aside", "review"])])
def test_an_escalation_from_a_task(memory, interrupts, waiting):
    task = offer(memory, beside=boundary("<escalationEventDefinition/>", f'cancelActivity="{interrupts}"'))
    memory.tasks.escalate(task.id, "HELP", {"why": "unclear"}, actor=ALICE)
    assert waiting_at(memory, task) == waiting
    assert memory.tasks.audit(task.id)[-1].details == {"code": "HELP"}


def test_an_error_from_a_task(memory):
    task = offer(memory, beside=boundary("<errorEventDefinition/>"))
    assert memory.tasks.raise_error(task.id, "NO_FILE", actor=ALICE).status == "cancelled"
    assert (waiting_at(memory, task), actions(memory, task)) == (["aside"], ["create", "raise_error"])


def test_listeners_hear_of_changes_and_their_own_are_audited(memory):
    heard = []

    @memory.handler("listen")
    def listen(ctx):
        heard.append(ctx.event)
        if ctx.event == "assignment":
            ctx.task.priority = 99

    events = ("create", "assignment", "complete")
    listeners = (f'<camunda:taskListener event="{event}" delegateExpression="${{listen}}"/>' for event in events)
    task = offer(memory, body=extensions(*listeners))
    assert memory.tasks.claim(task.id, ALICE).priority == 99
    memory.tasks.complete(task.id, actor=ALICE)
    assert heard == list(events)
    assert actions(memory, task) == ["create", "claim", "listener", "complete"]


@pytest.mark.parametrize(("field", "value"), [("name", 5), ("priority", "high"), ("due_at", "soon"), ("assignee", 5)])
def test_a_listener_cannot_store_what_cannot_be_read_back(memory, field, value):
    memory.handler("listen")(lambda ctx: setattr(ctx.task, field, value))
    deploy(memory, body=extensions('<camunda:taskListener event="create" delegateExpression="${listen}"/>'))
    with pytest.raises(InvalidInput, match="a task's"):
        memory.start("main")
    assert memory.tasks.list() == []


def test_a_task_of_a_called_process_moves_its_caller(engine):
    engine.deploy(model(line(user_task("review", MANAGERS)), id="inner"))
    engine.deploy(model(line('<callActivity id="call" calledElement="inner"/>')))
    caller = engine.start("main")
    (task,) = engine.tasks.list(visible_to=ALICE)
    engine.tasks.complete(task.id, {"notes": "x" * 5000}, actor=ALICE)
    assert engine.instances.get(caller.id).status == "completed"
    assert engine.tasks.get(task.id).submitted == {"notes": "x" * 5000}


def test_each_child_of_a_large_multi_instance_is_a_task_of_its_own(memory):
    each = '<multiInstanceLoopCharacteristics camunda:collection="users" camunda:elementVariable="user"/>'
    memory.deploy(model(line(user_task("review", 'camunda:assignee="${user}"', each))))
    instance = memory.start("main", {"users": [f"u{n}" for n in range(150)]})
    (task,) = memory.tasks.list(visible_to=Actor("u70"))
    memory.tasks.complete(task.id, actor=Actor("u70"))
    memory.instances.cancel(instance.id)
    assert (memory.tasks.count(status="completed"), memory.tasks.count(status="cancelled")) == (1, 149)


def test_a_suspended_instances_task_cannot_be_worked_on(memory):
    task = offer(memory)
    memory.instances.suspend(task.instance_id)
    assert memory.tasks.allowed_actions(task.id, ALICE) == ["comment"]
    with pytest.raises(Conflict, match="suspended"):
        memory.tasks.complete(task.id)
    memory.instances.resume(task.instance_id)
    assert memory.tasks.complete(task.id).status == "completed"


def test_update_moves_a_task_in_its_queues(memory, clock):
    first, second = offer(memory), start(memory)
    memory.tasks.update(second.id, priority=51, due_at=clock.now() + timedelta(days=1))
    assert [task.id for task in memory.tasks.list(visible_to=ALICE, order="priority", limit=1)] == [second.id]
    assert [task.id for task in memory.tasks.list(visible_to=ALICE, order="due")] == [second.id, first.id]
