"""The interpreter: no SQL, no threads, no clock of its own."""

from bpmnkit.runtime.stimuli import (
    cancel,
    escalate,
    external_failed,
    migrate,
    modify,
    raise_error,
    resume,
    retry_plan,
    serve_topic,
    set_variables,
    signal,
    start,
    start_on_timer,
    start_waits,
    task_event,
)

__all__ = [
    "cancel",
    "escalate",
    "external_failed",
    "migrate",
    "modify",
    "raise_error",
    "resume",
    "retry_plan",
    "serve_topic",
    "set_variables",
    "signal",
    "start",
    "start_on_timer",
    "start_waits",
    "task_event",
]
