"""Who may do what to a task, and in which state. `allowed_actions` and every verb ask the same `Access`.

    pending --claim, reassign--> claimed --unclaim, delegate--> pending
    pending, claimed --complete, command--> completed
    pending, claimed --cancel, or the process interrupts it--> cancelled

An `Actor` gets every check. A plain user id means that the application acts for someone whose groups it does not
give, so it is refused only where that can be proved. None is the application itself.
"""

from typing import Literal, NamedTuple

from bpmnkit.actor import Actor
from bpmnkit.clock import to_micros
from bpmnkit.errors import BpmnkitError, Conflict, Forbidden, InvalidInput, NotFound
from bpmnkit.tasks.contracts import Contract
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.records import Task
from bpmnkit.tasks.state import OPEN, SlaStatus, Status, audience, roles_of

Who = Actor | str | None


class Rule(NamedTuple):
    states: tuple[Status, ...]
    role: Literal["worker", "worker or supervisor", "supervisor", "viewer"]
    sla_states: tuple[SlaStatus, ...] = ()


RULES = {
    "claim": Rule(("pending",), "worker"),
    "unclaim": Rule(("claimed",), "worker or supervisor"),
    "delegate": Rule(OPEN, "worker"),
    "resolve": Rule(OPEN, "worker"),
    "complete": Rule(OPEN, "worker"),
    "command": Rule(OPEN, "worker"),
    "raise_error": Rule(OPEN, "worker"),
    "escalate": Rule(OPEN, "worker"),
    "comment": Rule(OPEN, "viewer"),
    "reassign": Rule(OPEN, "supervisor"),
    "update": Rule(OPEN, "supervisor"),
    "cancel": Rule(OPEN, "supervisor"),
    "pause_sla": Rule(OPEN, "supervisor", ("active",)),
    "resume_sla": Rule(OPEN, "supervisor", ("paused",)),
    "extend_sla": Rule(OPEN, "supervisor", ("active", "paused")),
    "waive_sla": Rule((*OPEN, "completed", "cancelled"), "supervisor", ("active", "paused", "breached")),
}


def _named_by(task: Task, user: str, groups: tuple[str, ...]) -> bool:
    return not set(audience(task)).isdisjoint(roles_of(user, groups))


def missing(id: str) -> NotFound:
    """The same whether the task is absent or hidden."""
    return NotFound(f"there is no task {id!r}")


class Access:
    """One caller's standing with one task."""

    actor: Actor | None
    user: str | None

    def __init__(self, policy: Policy, contract: Contract, task: Task, who: Who, now: int) -> None:
        self.policy, self.contract, self.task, self.now = policy, contract, task, now
        if isinstance(who, Actor):
            self.actor, self.user = who, who.id
            self.eligible = _named_by(task, who.id, who.groups)
            self.supervises = policy.supervises(who).holds(task.type, task.attributes)
            self.sees = (self.eligible or self.supervises) and policy.scope(who).holds(task.type, task.attributes)
        else:
            self.actor, self.user = None, who
            self.eligible = who is None or bool(task.candidate_groups) or _named_by(task, who, ())
            self.supervises = self.sees = True

    def actions(self) -> list[str]:
        every = [*(action for action in RULES if action != "command"), *(f"command:{name}" for name in self.contract)]
        return [action for action in every if self.sees and not (self.by_state(action) or self.by_permission(action))]

    def by_state(self, action: str) -> BpmnkitError | None:
        """Why the task's state rules this out, if it does."""
        task, rule = self.task, RULES[action.partition(":")[0]]
        if task.status not in rule.states:
            holder = "you" if task.assignee == self.user else "someone else"
            by = f" by {holder}" if task.status == "claimed" and self.user else ""
            return Conflict(f"task {task.id} is {task.status}{by}")
        if task.suspended and rule.role in ("worker", "worker or supervisor"):
            return Conflict(f"instance {task.instance_id} is suspended")
        if action == "resolve" and not task.delegated:
            return Conflict(f"task {task.id} is not delegated")
        if rule.sla_states and (status := self._sla_status()) not in rule.sla_states:
            return Conflict(f"the SLA of task {task.id} is {status}" if status else f"task {task.id} has no SLA")
        return None

    def _sla_status(self) -> SlaStatus | None:
        """By the clock, whether or not its timer has run."""
        sla = self.task.sla
        late = sla and sla.status == "active" and sla.due_at and to_micros(sla.due_at) <= self.now
        return "breached" if late else self.task.sla_status

    def by_permission(self, action: str) -> BpmnkitError | None:
        """Why this caller may not, if so."""
        verb, _, name = action.partition(":")
        cause = self._lacks_role(RULES[verb].role) or self._breaks_contract(verb, name)
        if not cause and self.actor and not self.policy.allows(self.actor, action, self.task):
            cause = "the policy does not allow it"
        if cause:
            return Forbidden(
                f"{action} on task {self.task.id} is refused for {self.user or 'the application'}: {cause}"
            )
        if verb == "command" and name not in self.contract:
            return InvalidInput(f"task {self.task.id} has no command {name!r}; {self._commands()}")
        return None

    def _lacks_role(self, role: str) -> str | None:
        task = self.task
        if role == "viewer" or self.user is None:
            return None
        if role == "supervisor":
            return None if self.supervises else "only a supervisor may"
        if role == "worker or supervisor" and self.actor and self.supervises:
            return None
        if task.status == "claimed" or task.delegated:
            return None if task.assignee == self.user else "someone else holds it"
        return None if self.eligible else "they are not its assignee or a candidate"

    def _breaks_contract(self, verb: str, name: str) -> str | None:
        if self.contract or self.task.by_command:
            if verb == "complete" or (verb in ("raise_error", "escalate") and self.user):
                return f"it ends only by a command; {self._commands()}"
            if self.actor and name in self.contract and not self.contract[name].admits(self.actor, self.task):
                return "its contract does not let them give this command"
        return None

    def _commands(self) -> str:
        return f"it has {', '.join(self.contract)}" if self.contract else "this engine has no contract for its type"
