"""User tasks: assignment, authorization, commands, SLAs, work queues, the audit trail and events."""

from functools import partial

from bpmnkit.persistence.store import Store
from bpmnkit.tasks import deadlines, endings, keeper
from bpmnkit.tasks.calendars import Calendar
from bpmnkit.tasks.contracts import Command, Decision
from bpmnkit.tasks.desk import Desk
from bpmnkit.tasks.feed import Feed
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.records import AuditRecord, CommandForm, Comment, Form, FormField, Sla, Task, TaskEvent
from bpmnkit.tasks.selectors import EVERY_TASK, NO_TASK, Selector, having, of_type
from bpmnkit.tasks.service import Tasks
from bpmnkit.tasks.slas import Slas
from bpmnkit.tasks.state import Level

__all__ = [
    "EVERY_TASK", "NO_TASK", "AuditRecord", "Calendar", "Command", "CommandForm", "Comment", "Decision", "Desk",
    "Feed", "Form", "FormField", "Level", "Policy", "Selector", "Sla", "Slas", "Task", "TaskEvent", "Tasks", "having",
    "install", "of_type",
]  # fmt: skip


def install(store: Store) -> Desk:
    """Hook tasks into the store's steps."""
    desk = Desk()
    store.keepers["task"] = rows = keeper.TaskKeeper(desk)
    store.read_task = rows.read
    store.sealing.append(rows.seal)
    store.runners[keeper.DEADLINE] = partial(deadlines.run, desk)
    store.runners[keeper.CANCELLED] = partial(endings.offer_again, desk)
    return desk
