"""Commands: the only ways to end a task whose type has a contract."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, ValidationError

from bpmnkit.actor import Actor
from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.tasks.records import Task
from bpmnkit.tasks.submissions import refusal


class NoPayload(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


@dataclass(frozen=True)
class Decision:
    """A command that has passed every check."""

    command: str
    task: Task
    user: str | None
    payload: Any
    reason: str | None
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    name: str
    payload: type[BaseModel] = NoPayload
    _: KW_ONLY
    needs_reason: bool = False
    needs_evidence: bool = False
    groups: Collection[str] = ()
    """If any are named, an actor must be in one of them."""
    allows: Callable[[Actor, Task], bool] | None = None
    sets: Mapping[str, Any] | Callable[[Decision], Mapping[str, Any]] = field(default_factory=dict)
    """Values to submit beside the payload's fields, or a function that returns all that is submitted."""
    hook: Callable[[Decision, sa.Connection], object] | None = None
    """Makes the application's own writes, which commit with the task or not at all."""

    def __post_init__(self) -> None:
        check_key("a command's name", self.name, optional=False)
        if not (isinstance(self.payload, type) and issubclass(self.payload, BaseModel)):
            raise InvalidInput(f"the payload of {self.name!r} must be a pydantic model class, not {self.payload!r}")

    def admits(self, actor: Actor, task: Task) -> bool:
        groups = {self.groups} if isinstance(self.groups, str) else set(self.groups)
        return (not groups or not groups.isdisjoint(actor.groups)) and (not self.allows or self.allows(actor, task))

    def decide(
        self, task: Task, user: str | None, payload: object, reason: str | None, evidence: tuple[str, ...]
    ) -> Decision:
        faults = {"$reason": "is required"} if self.needs_reason and not reason else {}
        if self.needs_evidence and not evidence:
            faults["$evidence"] = "is required"
        try:
            valid = self.payload.model_validate({} if payload is None else payload)
        except ValidationError as error:  # its text quotes the values, and ours goes into the audit trail
            faults |= {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()}
        if faults:
            raise refusal(f"command {self.name!r}", faults)
        return Decision(self.name, task, user, valid, reason, evidence)

    def variables(self, decision: Decision) -> Mapping[str, Any]:
        return self.sets(decision) if callable(self.sets) else {**decision.payload.model_dump(), **self.sets}


Contract = Mapping[str, Command]
