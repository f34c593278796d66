"""What can go wrong in a play."""

import re
from typing import Literal

from msgspec import Struct

from bpmnkit.errors import BpmnError, BpmnkitError, ExecutionError
from bpmnkit.expressions import ExpressionError, UnknownVariable

FaultKind = Literal[
    "deadlock", "dead end", "uncaught error", "unset variable", "failing expression", "endless loop", "failure",
    "refusal",
]  # fmt: skip

_UNSET_IN_SCRIPT = re.compile(r"(\w+)'? is not defined")


class Fault(Struct, frozen=True):
    """A failure is a handler's, and a refusal is of a step that cannot be done. The other kinds are the model's."""

    kind: FaultKind
    message: str
    element: str | None = None
    process: str | None = None
    subject: str | None = None  # the variable, the error's code or the expression


def diagnose(error: BpmnkitError, process: str | None) -> Fault:
    if not isinstance(error, ExecutionError):
        return Fault("refusal", str(error))
    element, cause = error.element_id, error.__cause__
    message = str(error).removeprefix(f"{element}: ")
    if isinstance(cause, UnknownVariable):
        return Fault("unset variable", str(cause), element, process, cause.name)
    if isinstance(cause, ExpressionError) and (unset := _UNSET_IN_SCRIPT.search(cause.cause)):
        return Fault("unset variable", str(cause), element, process, unset[1])
    if isinstance(cause, ExpressionError):
        return Fault("failing expression", str(cause), element, process, cause.expression)
    if isinstance(cause, BpmnError):
        return Fault("uncaught error", message, element, process, cause.code)
    if cause is not None:
        return Fault("failure", message, element, process)
    if "no outgoing flow can be taken" in message:
        return Fault("dead end", message, element, process)
    endless = "elements_per_step" in message or "call_depth" in message
    return Fault("endless loop" if endless else "failing expression", message, element, process)
