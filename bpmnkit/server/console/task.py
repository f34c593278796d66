"""One task: its data, its forms and its audit trail."""

from collections.abc import Sequence
from secrets import token_hex
from typing import Any

from fastapi import Response
from starlette.datastructures import FormData

from bpmnkit import Conflict, ExecutionError, Forbidden, InvalidInput, InvalidSubmission
from bpmnkit.server import auth, problems
from bpmnkit.server.console import actions, entries, pages
from bpmnkit.server.console.actions import Action
from bpmnkit.server.console.display import label
from bpmnkit.server.console.entries import Entry
from bpmnkit.server.console.fields import Field
from bpmnkit.server.console.pages import Posted, TheVisit, Visit

router = pages.router(auth.caller)

_CHANGED = "this task has changed since you opened it; look it over, and submit again"
_MARKED = "nothing was saved; correct the marked fields"


class TaskPage:
    def __init__(self, visit: Visit, id: str) -> None:
        self.visit = visit
        self.task = visit.engine.tasks.get(id, visit.actor)
        self.actions = actions.of(visit.engine, self.task, visit.engine.tasks.form(id, visit.actor))

    def show(
        self, status: int = 200, error: str | None = None, tried: str = "", typed: Sequence[Entry] = ()
    ) -> Response:
        visit, task, tasks = self.visit, self.task, self.visit.engine.tasks
        allowed = set(tasks.allowed_actions(task, visit.actor)) - (set() if visit.actor else {"claim"})
        offered = {name: action for name, action in self.actions.items() if name in allowed}
        forms = {name: typed if name == tried else self._prefilled(action) for name, action in offered.items()}
        return visit.show(
            "task.html", status, task=task, actions=offered, forms=forms, error=error, tried=tried,
            stranded=() if tried in offered else typed, variables=tasks.variables(task.id, visit.actor),
            audit=tasks.audit(task.id, visit.actor), nonce=token_hex(12),
        )  # fmt: skip

    def _prefilled(self, action: Action) -> list[Entry]:
        return [entries.prefilled(field, self.visit.times) for field in action.fields]

    def submit(self, posted: FormData) -> Response:
        visit, name = self.visit, str(posted.get("action", ""))
        action = self.actions.get(name) or actions.unoffered(visit.engine, name)
        values, typed = entries.read(action.fields, posted, visit.times)
        if any(entry.error for entry in typed):
            return self.show(400, _MARKED, name, typed)
        try:
            action.run(self.task.id, values, **self._options(action, posted))
        except (InvalidInput, Conflict, Forbidden, ExecutionError) as error:
            return TaskPage(visit, self.task.id)._refused(error, action, typed, posted)
        return visit.go("tasks", *([] if action.leaves else [self.task.id]), done=action.notice)

    def _options(self, action: Action, posted: FormData) -> dict[str, Any]:
        """A second click repeats the first, and a decision is about the task as its page showed it."""
        return {
            "actor": self.visit.actor,
            "idempotency_key": posted.get("nonce") or None,
            "expected_version": _version(posted) if action.decides else None,
            "correlation_id": None if self.visit.actor else f"console: {self.visit.name}"[:200],
        }

    def _refused(self, error: Exception, action: Action, typed: list[Entry], posted: FormData) -> Response:
        problem = problems.describe(self.visit.request, error)
        is_marked = isinstance(error, InvalidSubmission) and entries.place(error.fields, typed)
        message = _MARKED if is_marked else problem.detail
        if isinstance(error, Conflict) and self.task.ended_at:
            message = f"this task is {self.task.status} already, as shown below"
        elif isinstance(error, Conflict) and _version(posted) not in (None, self.task.version):
            message = _CHANGED
        return self.show(problem.status, message, action.name, typed if action.name in self.actions else _raw(posted))


def _version(posted: FormData) -> int | None:
    text = str(posted.get("version", ""))
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _raw(posted: FormData) -> list[Entry]:
    """What was typed for a command whose form this visitor no longer gets."""
    keys = [name.removeprefix("field.") for name in posted if name.startswith("field.")]
    return [Entry(Field((key,), label(key.lstrip("$"))), [str(posted[f"field.{key}"])]) for key in keys]


@router.get("/tasks/{id}")
def show(visit: TheVisit, id: str) -> Response:
    return TaskPage(visit, id).show()


@router.post("/tasks/{id}")
def act(visit: TheVisit, id: str, posted: Posted) -> Response:
    return TaskPage(visit, id).submit(posted)
