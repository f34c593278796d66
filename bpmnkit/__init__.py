"""A durable BPMN 2.0 engine that runs Camunda 7 models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bpmnkit.errors import (
    BpmnError,
    BpmnkitError,
    Conflict,
    ContractBreach,
    DoNotRetry,
    ExecutionError,
    Forbidden,
    HandlerTimeout,
    InvalidInput,
    InvalidSubmission,
    MissingHandler,
    ModelError,
    NotFound,
    Problem,
    RetryAfter,
    StoreError,
)
from bpmnkit.limits import Limits

if TYPE_CHECKING:
    from bpmnkit.actor import Actor
    from bpmnkit.engine import Engine
    from bpmnkit.jobs.outbox import OutboxMessage
    from bpmnkit.jobs.topics import Topic
    from bpmnkit.runtime.context import Context
    from bpmnkit.services.inbox import InboxMessage

__all__ = [
    "Actor",
    "BpmnError",
    "BpmnkitError",
    "Conflict",
    "Context",
    "ContractBreach",
    "DoNotRetry",
    "Engine",
    "ExecutionError",
    "Forbidden",
    "HandlerTimeout",
    "InboxMessage",
    "InvalidInput",
    "InvalidSubmission",
    "Limits",
    "MissingHandler",
    "ModelError",
    "NotFound",
    "OutboxMessage",
    "Problem",
    "RetryAfter",
    "StoreError",
    "Topic",
]

# Loaded on first use, so that commands which only read a model do not wait for SQLAlchemy and pydantic.
_LAZY = {
    "Actor": "bpmnkit.actor",
    "Context": "bpmnkit.runtime.context",
    "Engine": "bpmnkit.engine",
    "InboxMessage": "bpmnkit.services.inbox",
    "OutboxMessage": "bpmnkit.jobs.outbox",
    "Topic": "bpmnkit.jobs.topics",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'bpmnkit' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
