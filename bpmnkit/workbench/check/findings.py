"""Problems that name an element."""

from typing import Literal

from bpmnkit.errors import Problem
from bpmnkit.model import Element, Flow, Process


def warning(
    process: Process, at: Element | Flow, cause: str, fix: str, severity: Literal["error", "warning"] = "warning"
) -> Problem:
    return Problem(file=process.file, line=at.line, element=at.id, cause=cause, fix=fix, severity=severity)
