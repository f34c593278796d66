import pytest

from bpmnkit import Actor, Conflict, Forbidden, InvalidInput, NotFound
from bpmnkit.tasks import Policy, having
from tests.tasks.support import ALICE, BOB, EVE, MANAGERS, SUE, actions, deploy, extensions, offer, properties, start


class Regional(Policy):
    def scope(self, actor):
        return having(region=actor.attributes.get("regions", []))

    def allows(self, actor, action, task):
        return action != "complete" or task.attributes.get("author") != actor.id


def sees(engine, task, actor):
    """By a list and by a single call, which must agree."""
    listed = task.id in [found.id for found in engine.tasks.list(visible_to=actor)]
    try:
        engine.tasks.get(task.id, actor)
    except NotFound:
        assert not listed
        return False
    assert listed
    return True


def test_assignee_users_and_groups_are_a_union(engine):
    task = offer(engine, f'camunda:assignee="ann" camunda:candidateUsers="ben, cy" {MANAGERS}')
    assert all(sees(engine, task, actor) for actor in (Actor("ann"), Actor("ben"), Actor("cy"), ALICE))
    assert not any(sees(engine, task, actor) for actor in (EVE, Actor("managers"), Actor("x", ["ann", "ben"])))


@pytest.mark.parametrize("value", ["a,b", " a , b,,a", ["a", "b"], ("a", None, " b ")])
def test_strings_and_lists_fan_out(memory, value):
    task = offer(memory, 'camunda:candidateGroups="${x}, c" camunda:candidateUsers="${x}"', variables={"x": value})
    assert (task.candidate_users, task.candidate_groups) == (("a", "b"), ("a", "b", "c"))


@pytest.mark.parametrize("role", ["assignee", "candidateUsers", "candidateGroups"])
@pytest.mark.parametrize("nobody", [None, "", " ", []])
def test_candidates_that_resolve_to_nothing_admit_nobody(memory, role, nobody):
    task = offer(memory, f'camunda:{role}="${{x}}"', variables={"x": nobody})
    assert not sees(memory, task, ALICE)
    with pytest.raises(Forbidden):
        memory.tasks.claim(task.id, "alice")
    memory.tasks.reassign(task.id, ALICE, reason="nobody was named")
    memory.tasks.unclaim(task.id, ALICE)
    assert not sees(memory, task, EVE)


def test_a_task_that_names_nobody_is_open_to_all(memory):
    task = offer(memory, "")
    assert sees(memory, task, EVE)
    assert memory.tasks.complete(task.id, actor=EVE).status == "completed"


def test_a_plain_user_id_is_refused_only_where_that_can_be_proved(memory):
    assert memory.tasks.claim(offer(memory).id, "anyone").assignee == "anyone"
    task = offer(memory, 'camunda:candidateUsers="ann"')
    with pytest.raises(Forbidden):
        memory.tasks.claim(task.id, "anyone")
    assert memory.tasks.claim(task.id, "ann").assignee == "ann"


def test_checks_come_in_the_order_visibility_state_permission_payload(memory):
    task, unstorable = offer(memory), {"x": object()}
    memory.tasks.claim(task.id, ALICE)
    with pytest.raises(InvalidInput):
        memory.tasks.complete(task.id, unstorable, actor=ALICE, idempotency_key="k")
    with pytest.raises(Forbidden):
        memory.tasks.complete(task.id, unstorable, actor=BOB, idempotency_key="k")
    memory.tasks.complete(task.id, actor=ALICE)
    with pytest.raises(Conflict):
        memory.tasks.complete(task.id, unstorable, actor=BOB, idempotency_key="k")
    with pytest.raises(NotFound):
        memory.tasks.complete(task.id, unstorable, actor=EVE, idempotency_key="k", expected_version=1)


@pytest.mark.parametrize("verb", ["get", "variables", "form", "audit", "comments", "allowed_actions", "claim"])
def test_a_hidden_task_is_like_an_absent_one(memory, verb):
    task = offer(memory)
    for id in (task.id, "absent"):
        with pytest.raises(NotFound) as refusal:
            getattr(memory.tasks, verb)(id, EVE)
        assert str(refusal.value) == f"there is no task {id!r}"


def test_the_policy_binds_assignees_and_supervisors_too(engine):
    engine.tasks.set_policy(Regional("supervisors"))
    deploy(engine, 'camunda:assignee="alice"', extensions(properties(region="${region}")))
    north, south = start(engine, {"region": "north"}), start(engine, {"region": "south"})
    for actor in (Actor("alice", [], {"regions": ["north"]}), Actor("sue", ["supervisors"], {"regions": "north"})):
        assert (sees(engine, north, actor), sees(engine, south, actor)) == (True, False)
        assert engine.tasks.count(visible_to=actor) == 1
    assert not sees(engine, north, Actor("alice"))
    with pytest.raises(InvalidInput, match="the policy keeps"):
        engine.tasks.reassign(south.id, Actor("bob", [], {"regions": "north"}), reason="to help")


def test_four_eyes(memory):
    memory.tasks.set_policy(Regional())
    task = offer(memory, body=extensions(properties(region="north", author="alice")))
    alice, bob = (Actor(name, ["managers"], {"regions": "north"}) for name in ("alice", "bob"))
    assert "complete" not in memory.tasks.allowed_actions(task.id, alice)
    with pytest.raises(Forbidden, match="policy"):
        memory.tasks.complete(task.id, actor=alice)
    assert memory.tasks.complete(task.id, actor=bob).status == "completed"


def test_only_a_supervisor_sees_what_others_were_denied(memory):
    memory.tasks.set_policy(Policy("supervisors"))
    task = offer(memory)
    with pytest.raises(NotFound):
        memory.tasks.get(task.id, EVE)
    assert actions(memory, task) == ["create", "(read)"]
    assert (len(memory.tasks.audit(task.id, SUE)), len(memory.tasks.audit(task.id, ALICE))) == (2, 1)


def test_the_trail_has_who_why_before_and_after(engine, clock):
    task = offer(engine)
    engine.tasks.claim(task.id, ALICE)
    engine.tasks.reassign(task.id, BOB, reason="on leave", actor="root", correlation_id="r-1")
    with pytest.raises(Forbidden):
        engine.tasks.complete(task.id, actor=ALICE, correlation_id="r-2")

    created, claimed, reassigned, denied = engine.tasks.audit(task.id)
    assert (created.after["candidate_groups"], created.details["instance_id"]) == (["managers"], task.instance_id)
    assert (claimed.actor, claimed.groups, claimed.at, claimed.version) == ("alice", ("managers",), clock.now(), 2)
    assert (reassigned.actor, reassigned.reason, reassigned.correlation_id) == ("root", "on leave", "r-1")
    assert (reassigned.before, reassigned.after) == ({"assignee": "alice"}, {"assignee": "bob"})
    assert (denied.action, denied.actor, denied.correlation_id, denied.after) == ("complete", "alice", "r-2", {})
    assert denied.denied.startswith("Forbidden")


def test_a_repeat_does_not_show_a_task_that_has_left_the_actors_scope(memory):
    class Cleared(Policy):
        def scope(self, actor):
            return having(secret=None) | having(secret=actor.attributes.get("cleared"))

    memory.tasks.set_policy(Cleared())
    task = offer(memory, body=extensions(properties(secret="true")))
    cleared = Actor("alice", ["managers"], {"cleared": True})
    first = memory.tasks.claim(task.id, cleared, idempotency_key="click")
    assert memory.tasks.claim(task.id, cleared, idempotency_key="click") == first
    with pytest.raises(NotFound):
        memory.tasks.claim(task.id, ALICE, idempotency_key="click")
    assert actions(memory, task) == ["create", "claim", "(claim)"]
