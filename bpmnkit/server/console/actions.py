"""What a task's page can offer: each action's form, and the call behind it. The engine says which are allowed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

from bpmnkit import Engine, InvalidInput
from bpmnkit.server.console import fields
from bpmnkit.server.console.display import label
from bpmnkit.server.console.fields import Field
from bpmnkit.tasks import CommandForm, Form, Task

# The dollar sign keeps a call's arguments apart from a payload's fields of the same name.
_REASON = Field(("$reason",), "Reason", "paragraph", required=True)
_REMARK = Field(("$reason",), "Reason", "paragraph")
_EVIDENCE = Field(("$evidence",), "Evidence", "lines", hint="References such as document numbers, one to a line.")
_TO = Field(("$to",), "To", required=True, hint="Their user ID.")
_HOURS = Field(("$hours",), "Working hours to add", "number", required=True)
_TEXT = Field(("$text",), "Comment", "paragraph", required=True)


@dataclass(frozen=True)
class Action:
    name: str
    label: str
    call: Callable[..., object]
    arguments: Sequence[Field] = ()
    notice: str = "saved"
    leaves: bool = False
    """Whether the visitor is done with the task, and may no longer see it."""
    payload: Sequence[Field] | None = None
    """Only a decision has one."""
    description: str = ""

    @property
    def decides(self) -> bool:
        return self.payload is not None

    @property
    def fields(self) -> list[Field]:
        return [*(self.payload or ()), *self.arguments]

    def run(self, id: str, values: Mapping[str, Any], **options: Any) -> None:
        payload = dict(values)
        for field in self.arguments:
            options[field.key[1:]] = payload.pop(field.key, "" if field.required else None)
        self.call(id, *([payload] if self.decides else []), **options)


def of(engine: Engine, task: Task, form: Form) -> dict[str, Action]:
    tasks, sla = engine.tasks, engine.sla
    asked = fields.of_form(form, task.inputs)
    schedule = (
        Field(("$priority",), "Priority", "integer", initial=task.priority),
        Field(("$due_at",), "Due", "datetime", hint="It can be moved, but not removed.", initial=task.due_at),
    )
    every = (
        Action("complete", "Complete", tasks.complete, notice="complete", leaves=True, payload=asked),
        *(_command(engine, command) for command in form.commands),
        Action("claim", "Claim", tasks.claim, notice="claim"),
        Action("unclaim", "Release", tasks.unclaim, notice="unclaim", leaves=True),
        Action("resolve", "Hand back", tasks.resolve, notice="resolve", leaves=True),
        Action("comment", "Add comment", tasks.comment, (_TEXT, _EVIDENCE), "comment"),
        Action("delegate", "Delegate", tasks.delegate, (_TO, _REMARK), "delegate", leaves=True),
        Action("reassign", "Reassign", tasks.reassign, (_TO, _REASON)),
        Action("update", "Change priority or due date", tasks.update, (*schedule, _REMARK)),
        Action("pause_sla", "Pause SLA", sla.pause, (_REASON,)),
        Action("resume_sla", "Resume SLA", sla.resume, (_REASON,)),
        Action("extend_sla", "Extend SLA", partial(_extend, engine), (_HOURS, _REASON)),
        Action("waive_sla", "Waive SLA", sla.waive, (_REASON,)),
        Action("cancel", "Cancel task", tasks.cancel, (_REMARK,), description="The process stops with an incident."),
    )
    return {action.name: action for action in every}


def unoffered(engine: Engine, name: str) -> Action:
    """A command that the page did not offer goes to the engine all the same, which refuses it and records that."""
    if not name.startswith("command:"):
        raise InvalidInput("the console has no such action")
    bare = CommandForm(name=name.removeprefix("command:"), json_schema={}, needs_reason=False, needs_evidence=False)
    return _command(engine, bare)


def _command(engine: Engine, command: CommandForm) -> Action:
    def call(id: str, payload: Mapping[str, Any], **options: Any) -> Task:
        return engine.tasks.command(id, command.name, payload, **options)

    needs = ((_REASON, command.needs_reason), (replace(_EVIDENCE, required=True), command.needs_evidence))
    return Action(
        f"command:{command.name}", label(command.name), call, [field for field, needed in needs if needed], "complete",
        leaves=True, payload=fields.of_schema(command.json_schema, {}),
    )  # fmt: skip


def _extend(engine: Engine, id: str, hours: object, **options: Any) -> None:
    if not isinstance(hours, int | float) or abs(hours) > 1e6:
        raise InvalidInput("give the hours to add, as a number up to a million")
    engine.sla.extend(id, timedelta(hours=hours), **options)
