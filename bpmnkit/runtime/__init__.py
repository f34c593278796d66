"""The interpreter: no SQL, no threads, no clock of its own."""

from bpmnkit.runtime.starts import continue_cycle, retry_plan, start, start_on_conditions, start_on_timer, start_waits
from bpmnkit.runtime.stimuli import (
    cancel,
    describe_task,
    escalate,
    external_failed,
    form_defaults,
    migrate,
    modify,
    raise_error,
    resume,
    serve_topic,
    set_variables,
    signal,
    task_event,
)

__all__ = [
    "cancel",
    "continue_cycle",
    "describe_task",
    "escalate",
    "external_failed",
    "form_defaults",
    "migrate",
    "modify",
    "raise_error",
    "resume",
    "retry_plan",
    "serve_topic",
    "set_variables",
    "signal",
    "start",
    "start_on_conditions",
    "start_on_timer",
    "start_waits",
    "task_event",
]
