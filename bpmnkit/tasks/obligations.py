"""An SLA's life. Its deadline always follows from its terms, its pauses and its extensions.

active <--pause, resume--> paused
active --the deadline passes--> breached
active, paused --the task ends in time--> satisfied, or cancelled with it
active, paused, breached --waive--> waived
"""

from msgspec.structs import replace

from bpmnkit.checks import span_micros
from bpmnkit.clock import MICROSECOND
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.state import OPEN, SlaState, TaskState, Terms


def _after(terms: Terms, start: int, working: int) -> int:
    return terms.calendar.after(start, working) if terms.calendar else start + working


def planned(sla: SlaState, start: int) -> SlaState:
    """With its deadline and warning time worked out."""
    terms = sla.terms
    paused = sum(terms.calendar.between(*pause) if terms.calendar else pause[1] - pause[0] for pause in sla.pauses)
    allowed = terms.within + sla.extension + paused
    warn_at = None if terms.warn_before is None else _after(terms, start, allowed - terms.warn_before)
    return replace(sla, due_at=_after(terms, start, allowed), warn_at=warn_at)


def paused(sla: SlaState, now: int) -> SlaState:
    return replace(sla, status="paused", paused_at=now)


def resumed(sla: SlaState, start: int, now: int) -> SlaState:
    pause = (now if sla.paused_at is None else sla.paused_at, now)
    return planned(replace(sla, status="active", paused_at=None, pauses=(*sla.pauses, pause)), start)


def extended(sla: SlaState, start: int, now: int, by: int) -> SlaState:
    extension = span_micros("all extensions together", MICROSECOND * (sla.extension + by))
    return replanned(replace(sla, extension=extension), start, now)


def replanned(sla: SlaState, start: int, now: int) -> SlaState:
    """A warning time that has moved into the future is warned of again."""
    sla = planned(sla, start)
    return replace(sla, warned_at=None) if sla.warn_at and sla.warn_at > now else sla


def waived(sla: SlaState) -> SlaState:
    return replace(sla, status="waived", paused_at=None)


def ended(sla: SlaState, completed: bool, at: int) -> SlaState:
    """The times decide: a completion that came before the deadline stands even if the timer committed first."""
    if sla.status in ("active", "paused") or (sla.status == "breached" and completed and at < sla.due_at):
        return replace(sla, status="satisfied" if completed else "cancelled", paused_at=None, breached_at=None)
    return sla


def catch_up(draft: Draft, now: int) -> None:
    """Record a breach that has happened, whether or not its timer has run."""
    sla = draft.task.sla
    if sla and sla.status == "active" and sla.due_at <= now:
        draft.task.sla = replace(sla, status="breached", breached_at=sla.due_at)
        draft.record("sla_breached")


def next_deadline(task: TaskState) -> tuple[int, str] | None:
    """When the task next needs attention, and what for."""
    if task.status not in OPEN:
        return None
    sla, due = task.sla, []
    if task.overdue_event_at is not None:
        due.append((task.overdue_event_at, "overdue"))
    if sla and sla.status == "active":
        due.append((sla.warn_at, "warning") if sla.warn_at and sla.warned_at is None else (sla.due_at, "breach"))
    elif sla and sla.status == "breached" and sla.level < len(sla.terms.levels):
        due.append((_after(sla.terms, sla.due_at, sla.terms.levels[sla.level].after // MICROSECOND), "escalation"))
    return min(due, default=None)
