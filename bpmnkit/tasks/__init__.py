"""User tasks: assignment, authorization, commands, SLAs, work queues, the audit trail and events."""

from bpmnkit.tasks.calendars import Calendar
from bpmnkit.tasks.contracts import Command, Decision
from bpmnkit.tasks.feed import Feed
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.records import AuditRecord, CommandForm, Comment, Form, FormField, Sla, Task, TaskEvent
from bpmnkit.tasks.selectors import EVERY_TASK, NO_TASK, Selector, having, of_type
from bpmnkit.tasks.service import Tasks
from bpmnkit.tasks.slas import Slas
from bpmnkit.tasks.state import Level

__all__ = [
    "EVERY_TASK", "NO_TASK", "AuditRecord", "Calendar", "Command", "CommandForm", "Comment", "Decision", "Feed",
    "Form", "FormField", "Level", "Policy", "Selector", "Sla", "Slas", "Task", "TaskEvent", "Tasks", "having",
    "of_type",
]  # fmt: skip
