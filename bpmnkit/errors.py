"""What bpmnkit raises, and what handlers raise or fail with."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal

from msgspec import Struct


class BpmnkitError(Exception):
    """The base of every error that bpmnkit raises."""


class Problem(Struct, frozen=True, kw_only=True):
    """One fault in a model, or one warning about it."""

    file: str
    line: int | None = None
    element: str | None = None
    cause: str
    fix: str | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        element = f" {self.element}:" if self.element else ""
        return f"{place}:{element} {self.cause}" + (f" ({self.fix})" if self.fix else "")


class ModelError(BpmnkitError):
    """A model cannot be deployed. `problems` lists every cause."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ExecutionError(BpmnkitError):
    """A step failed and was rolled back. A handler's exception is the `__cause__`."""

    def __init__(self, message: str, *, element_id: str | None = None, instance_id: str | None = None) -> None:
        super().__init__(message)
        self.element_id = element_id
        self.instance_id = instance_id


class MissingHandler(ExecutionError):
    """A step reached code for which nothing is registered."""


class NotFound(BpmnkitError):
    """The thing does not exist, or the actor may not see it."""


class Conflict(BpmnkitError):
    """The thing is not in a state that allows this, often because someone else was first."""


class Forbidden(BpmnkitError):
    """The actor may see the thing, but not do this to it."""


class InvalidInput(BpmnkitError):
    """An argument or a variable cannot be accepted. Nothing was changed."""


class InvalidSubmission(InvalidInput):
    """What was submitted for a task is refused. `fields` has the causes by field, `$reason` or `$evidence`."""

    def __init__(self, message: str, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = dict(fields or {})


class StoreError(BpmnkitError):
    """The database cannot be reached or used. The driver's exception is the `__cause__`."""


class BpmnError(Exception):
    """Raised by a handler for a modelled outcome, which an error event catches by its code."""

    def __init__(self, code: str, message: str | None = None, variables: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.variables = variables

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" if self.message else self.code


class DoNotRetry(Exception):
    """Raised by a handler when trying again cannot help: its job gets an incident at once."""


class RetryAfter(Exception):
    """Raised by a handler to choose the pause before its job's next attempt."""

    def __init__(self, delay: timedelta, message: str = "") -> None:
        from bpmnkit.checks import span_micros  # which imports this module

        span_micros("RetryAfter's delay", delay)
        super().__init__(message or f"retry after {delay}")
        self.delay = delay


class ContractBreach(DoNotRetry):
    """A handler's inputs or outputs do not fit its models. No error event catches this, and no retry follows."""


class HandlerTimeout(TimeoutError):
    """A handler or relay took longer than its `timeout`."""
