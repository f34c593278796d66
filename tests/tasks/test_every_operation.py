"""Every operation, by every role, in every state: against a table, and against `allowed_actions`."""

from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from bpmnkit import Actor, Conflict, Engine, Forbidden, NotFound
from bpmnkit.tasks import Command, Level, Policy, having
from bpmnkit.tasks.access import RULES
from bpmnkit.testing import ManualClock
from tests.bpmn import flows
from tests.tasks.support import ALICE, BOB, EVE, HOUR, MANAGERS, SUE, boundary, deploy, extensions, properties, start

DAN = Actor("dan")
BARRED = Actor("alice", ["managers", "supervisors"], {"region": "south"})
ROLES = {
    "application": None, "holder": ALICE, "candidate": BOB, "delegate": DAN, "supervisor": SUE, "stranger": EVE,
    "barred": BARRED,
}  # fmt: skip

OPERATIONS = {
    "claim": lambda e, id, who: e.tasks.claim(id, who or "someone"),
    "unclaim": lambda e, id, who: e.tasks.unclaim(id, who),
    "delegate": lambda e, id, who: e.tasks.delegate(id, "dan", actor=who),
    "resolve": lambda e, id, who: e.tasks.resolve(id, who),
    "complete": lambda e, id, who: e.tasks.complete(id, actor=who),
    "command:approve": lambda e, id, who: e.tasks.command(id, "approve", actor=who),
    "raise_error": lambda e, id, who: e.tasks.raise_error(id, "E", actor=who),
    "escalate": lambda e, id, who: e.tasks.escalate(id, "E", actor=who),
    "comment": lambda e, id, who: e.tasks.comment(id, "text", actor=who),
    "reassign": lambda e, id, who: e.tasks.reassign(id, "bob", reason="why", actor=who),
    "update": lambda e, id, who: e.tasks.update(id, priority=1, actor=who),
    "cancel": lambda e, id, who: e.tasks.cancel(id, actor=who),
    "pause_sla": lambda e, id, who: e.sla.pause(id, "why", actor=who),
    "resume_sla": lambda e, id, who: e.sla.resume(id, "why", actor=who),
    "extend_sla": lambda e, id, who: e.sla.extend(id, HOUR, "why", actor=who),
    "waive_sla": lambda e, id, who: e.sla.waive(id, "why", actor=who),
}

STATES = {
    "pending": [],
    "claimed": [("claim", ALICE)],
    "delegated": [("claim", ALICE), ("delegate", ALICE)],
    "paused": [("pause_sla", SUE)],
    "completed": [("claim", ALICE), ("finish", ALICE)],
    "cancelled": [("claim", ALICE), ("cancel", SUE)],
}

# One letter for each of ROLES, in order: + is allowed, N NotFound, C Conflict and F Forbidden.
TABLE = """
                 pending  claimed  delegated paused   completed cancelled
claim            +++NFNN  CCCNCNN  FFF+FNN   +++NFNN  CCCNCNN   CCCNCNN
unclaim          CCCNCNN  ++FN+NN  CCCCCNN   CCCNCNN  CCCNCNN   CCCNCNN
delegate         +++NFNN  ++FNFNN  +FF+FNN   +++NFNN  CCCNCNN   CCCNCNN
resolve          CCCNCNN  CCCNCNN  +FF+FNN   CCCNCNN  CCCNCNN   CCCNCNN
complete         +++NFNN  ++FNFNN  +FF+FNN   +++NFNN  CCCNCNN   CCCNCNN
command:approve  +++NFNN  ++FNFNN  +FF+FNN   +++NFNN  CCCNCNN   CCCNCNN
raise_error      +++NFNN  ++FNFNN  +FF+FNN   +++NFNN  CCCNCNN   CCCNCNN
escalate         +++NFNN  ++FNFNN  +FF+FNN   +++NFNN  CCCNCNN   CCCNCNN
comment          +++N+NN  +++N+NN  +++++NN   +++N+NN  CCCNCNN   CCCNCNN
reassign         +FFN+NN  +FFN+NN  +FFF+NN   +FFN+NN  CCCNCNN   CCCNCNN
update           +FFN+NN  +FFN+NN  +FFF+NN   +FFN+NN  CCCNCNN   CCCNCNN
cancel           +FFN+NN  +FFN+NN  +FFF+NN   +FFN+NN  CCCNCNN   +FFN+NN
pause_sla        +FFN+NN  +FFN+NN  +FFF+NN   CCCNCNN  CCCNCNN   CCCNCNN
resume_sla       CCCNCNN  CCCNCNN  CCCCCNN   +FFN+NN  CCCNCNN   CCCNCNN
extend_sla       +FFN+NN  +FFN+NN  +FFF+NN   +FFN+NN  CCCNCNN   CCCNCNN
waive_sla        +FFN+NN  +FFN+NN  +FFF+NN   +FFN+NN  CCCNCNN   CCCNCNN
"""
COLUMNS, *ROWS = (row.split() for row in TABLE.strip().splitlines())


class Rules(Policy):
    def scope(self, actor):
        return having(region=actor.attributes.get("region", "north"))

    def allows(self, actor, action, task):
        return not (action.startswith("com") and task.attributes.get("author") == actor.id)


def prepare(engine):
    engine.tasks.set_policy(Rules("supervisors"))
    engine.tasks.define_contract("decision", Command("approve"))
    engine.sla.define(having(), within=2 * HOUR, warn_before=HOUR)
    engine.sla.define_escalation(having(), Level(add_group="guests"), Level(after=HOUR, reassign="dan"))
    escalation = '<boundaryEvent id="help" attachedToRef="review" cancelActivity="false"><escalationEventDefinition/>'
    deploy(
        engine,
        f'{MANAGERS} camunda:assignee="${{assignee}}"',
        extensions(properties(region="north", taskType="${type}", author="${author}")),
        beside=f"{boundary('<errorEventDefinition/>')}{escalation}</boundaryEvent>{flows('help', 'end')}",
    )


def outcome(engine, operation, id, who):
    try:
        OPERATIONS[operation](engine, id, who)
    except (NotFound, Conflict, Forbidden) as error:
        return type(error).__name__[0]
    return "+"


def test_the_table_leaves_nothing_out():
    assert list(STATES) == COLUMNS
    assert [row[0] for row in ROWS] == list(OPERATIONS)
    assert {operation.partition(":")[0] for operation in OPERATIONS} == set(RULES)


@pytest.mark.parametrize("row", ROWS, ids=list(OPERATIONS))
def test_each_role_in_each_state(memory, row):
    prepare(memory)
    operation, found = row[0], []
    type, finish = ("decision", operation) if ":" in operation else ("plain", "complete")
    for steps in STATES.values():
        letters = ""
        for who in ROLES.values():
            id = start(memory, {"type": type, "assignee": None, "author": None}).id
            for step, actor in steps:
                OPERATIONS[finish if step == "finish" else step](memory, id, actor)
            before = memory.tasks.get(id)
            letters += outcome(memory, operation, id, who)
            if letters[-1] != "+":
                last = memory.tasks.audit(id)[-1]
                assert (memory.tasks.get(id), last.action, last.denied[0]) == (before, operation, letters[-1])
        found.append(letters)
    assert found == row[1:]


class Walk(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = ManualClock()
        self.engine = Engine(clock=self.clock)
        prepare(self.engine)

    def teardown(self):
        self.engine.close()

    @initialize(
        type=st.sampled_from(["plain", "decision"]),
        assignee=st.sampled_from([None, "dan", "alice"]),
        author=st.sampled_from([None, "bob"]),
    )
    def begin(self, **variables):
        self.variables, self.task = variables, start(self.engine, variables)

    def allowed(self, who):
        return self.engine.tasks.allowed_actions(self.engine.tasks.get(self.task.id), who)

    def attempt(self, operation, who):
        task, allowed = self.engine.tasks.get(self.task.id), self.allowed(who)
        if (operation == "claim" and who is None) or (":" in operation and task.type == "plain"):
            return  # a claim is for someone, and a command that the task lacks is bad input
        outcome(self.engine, operation, task.id, who)
        assert (self.engine.tasks.get(task.id).version > task.version) == (operation in allowed)

    @rule(who=st.sampled_from([*ROLES.values(), "bob", "nobody"]))
    def try_all_that_is_not_allowed(self, who):
        for operation in sorted(OPERATIONS.keys() - set(self.allowed(who))):
            self.attempt(operation, who)

    @rule(who=st.sampled_from([ALICE, BOB, DAN, SUE, EVE, None, "bob"]), choice=st.integers(0, 100))
    def do_something_that_is_allowed(self, who, choice):
        if allowed := self.allowed(who):
            self.attempt(allowed[choice % len(allowed)], who)

    @rule(timers_run=st.booleans())
    def let_an_hour_pass(self, timers_run):
        self.clock.advance(HOUR)
        if timers_run:
            self.engine.run_until_idle()

    @rule()
    def suspend_or_resume_or_begin_again(self):
        task, instances = self.engine.tasks.get(self.task.id), self.engine.instances
        if task.ended_at:
            self.task = start(self.engine, self.variables)
        else:
            (instances.resume if task.suspended else instances.suspend)(task.instance_id)

    @invariant()
    def lists_show_what_single_calls_do(self):
        tasks, id = self.engine.tasks, self.task.id
        for who in (ALICE, DAN, SUE, EVE, BARRED):
            seen = False
            with suppress(NotFound):
                assert tasks.allowed_actions(id, who) == self.allowed(who)
                seen = tasks.get(id, who).ended_at is None
            assert (id in [task.id for task in tasks.list(visible_to=who, order="priority", limit=99)]) == seen


TestAllowedActionsAgreeWithEnforcement = Walk.TestCase
TestAllowedActionsAgreeWithEnforcement.settings = settings(max_examples=30, stateful_step_count=25)
