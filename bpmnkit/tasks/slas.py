"""`engine.sla`: what is promised about tasks, and the supervisor's acts on it. An SLA has its task's id."""

import builtins
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, Unpack, get_args

from msgspec.structs import replace

from bpmnkit.checks import check_count, check_key, check_type, listed, span_micros
from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.persistence import flags
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.tasks import application, obligations, rows, search
from bpmnkit.tasks.access import Who
from bpmnkit.tasks.audit import Facts
from bpmnkit.tasks.calendars import Calendar
from bpmnkit.tasks.desk import Desk, drafts_of
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.filters import Filters, Names, Position, Search
from bpmnkit.tasks.reading import TaskReader
from bpmnkit.tasks.records import Sla, Task
from bpmnkit.tasks.requests import Options, Request, checked_text
from bpmnkit.tasks.selectors import Selector, of_type
from bpmnkit.tasks.state import OPEN, Level, SlaState, SlaStatus, Terms, dump

_BATCH = 200


class Slas:
    def __init__(self, store: Store, desk: Desk) -> None:
        self._store = store
        self._desk = desk

    def define(
        self,
        tasks: str | Selector,
        *,
        within: timedelta,
        warn_before: timedelta | None = None,
        calendar: Calendar | None = None,
    ) -> None:
        """Promise that new tasks of a type, or of a selector, end within so much working time.

        The first definition that fits a task applies. Defining the same tasks again replaces their terms.
        """
        allowed = span_micros("within", within)
        warning = None if warn_before is None else span_micros("warn_before", warn_before)
        if allowed <= (warning or 0):
            raise InvalidInput("within must be longer than zero, and than warn_before")
        if calendar is not None:
            check_type("calendar", calendar, Calendar)
            calendar.after(self._store.time(), allowed)  # so that a faulty one fails now, and not in a process
        self._desk.terms[_selector(tasks)] = Terms(allowed, warning, calendar)
        flags.ensure(self._store.db, application.RULES)

    def define_escalation(self, tasks: str | Selector, *levels: Level) -> None:
        """Say what follows a breach. The first definition that fits a task applies."""
        self._desk.escalations[_selector(tasks)] = tuple(sorted(map(_checked, levels), key=lambda level: level.after))

    def list(self, *, task_id: str | None = None, status: Names = None, **arguments: Any) -> list[Sla]:
        """Of open and ended tasks. It takes the other arguments of `engine.tasks.list`."""
        wanted: dict[str, Any] = {"ids": task_id, "status": "all", "sla_status": status or get_args(SlaStatus)}
        return [_sla(task) for task in TaskReader(self._store, self._desk).list(**wanted | arguments)]

    def get(self, id: str, actor: Who = None) -> Sla:
        return _sla(TaskReader(self._store, self._desk).get(id, actor))

    def pause(self, id: str, reason: str, *, actor: Who = None, **options: Unpack[Options]) -> Sla:
        return self._change("pause", id, reason, actor, options, lambda sla, _, now: obligations.paused(sla, now))

    def resume(self, id: str, reason: str, *, actor: Who = None, **options: Unpack[Options]) -> Sla:
        """The deadline moves by the working time that the pause took."""
        return self._change("resume", id, reason, actor, options, obligations.resumed)

    def extend(self, id: str, by: timedelta, reason: str, *, actor: Who = None, **options: Unpack[Options]) -> Sla:
        """Allow so much more working time. A breach cannot be extended away, only waived."""
        more = span_micros("by", by)
        return self._change("extend", id, reason, actor, options, partial(obligations.extended, by=more), more)

    def waive(self, id: str, reason: str, *, actor: Who = None, **options: Unpack[Options]) -> Sla:
        return self._change("waive", id, reason, actor, options, lambda sla, *_: obligations.waived(sla))

    def _change(
        self, verb: str, id: str, reason: str, actor: Who, options: Options,
        change: Callable[[SlaState, int, int], SlaState], *arguments: object,
    ) -> Sla:  # fmt: skip
        def apply(request: Request) -> None:
            request.require_reason()
            task = request.draft.task
            task.sla = task.sla and change(task.sla, task.created_at, request.at)
            request.record()

        return _sla(
            Request(self._store, self._desk, f"{verb}_sla", actor, reason, **options).run(id, apply, *arguments)
        )

    def recalculate(self, reason: str, **filters: Unpack[Filters]) -> int:
        """Put open tasks on the terms defined now, keeping their pauses and extensions. Counts those that changed.

        A task without an SLA gets one. An SLA that is breached or waived stays as it is.
        """
        if not (why := checked_text("reason", reason)):
            raise InvalidInput("recalculate needs a reason")
        found, changed, after = Search(self._desk.policy, filters), 0, ""
        while page := found.rows(self._store.db, search.versions, limit=_BATCH, after=Position(after)):
            changed += self._store.run(partial(self._recalculate, [row[0] for row in page], why))
            after = page[-1][0]
        return changed

    def _recalculate(self, ids: builtins.list[str], reason: str, work: Work) -> int:
        drafts, changed = drafts_of(work), 0
        for task in rows.read_many(work.db, ids):
            draft = drafts[task.id] = Draft(task)
            obligations.catch_up(draft, work.at)
            terms = self._desk.terms_for(task)
            if terms and task.status in OPEN and (not task.sla or task.sla.status in ("active", "paused")):
                sla = obligations.replanned(
                    replace(task.sla, terms=terms) if task.sla else SlaState(terms), task.created_at, work.at
                )
                if dump(sla) != dump(task.sla):
                    task.sla, changed = sla, changed + 1
                    draft.record("recalculate_sla", None, Facts(reason=reason))
        return changed


def _checked(level: Level) -> Level:
    """Each task stores a copy, and one that could not be read back would break every list that the task is in."""
    check_type("a level", level, Level)
    span_micros("after", level.after)
    if level.priority is not None:
        check_count("priority", level.priority, minimum=-(2**31))
    for recipient in (notify := listed("notify", level.notify)):
        check_key("a recipient", recipient, optional=False)
    for name in (level.add_group, level.reassign, level.message):
        check_key("a name in an escalation", name)
    return replace(level, notify=tuple(notify))


def _selector(tasks: str | Selector) -> Selector:
    check_type("tasks", tasks, str, Selector)
    return of_type(tasks) if isinstance(tasks, str) else tasks


def _sla(task: Task) -> Sla:
    if task.sla is None:
        raise NotFound(f"task {task.id} has no SLA")
    return task.sla
