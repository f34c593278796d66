"""Collects the problems of one file, so that all of them are reported at once."""

from collections.abc import Iterable
from typing import Literal, Protocol

from bpmnkit.errors import ModelError, Problem
from bpmnkit.expressions.errors import closest, shorten
from bpmnkit.limits import Limits

# A suggestion compares a name with every candidate, so a file with thousands of faults gets only so many.
_SUGGESTIONS = 20
_CAUSE_LENGTH = 500


class Located(Protocol):
    @property
    def id(self) -> str | None: ...

    @property
    def line(self) -> int | None: ...


class Report:
    def __init__(self, file: str, draft: bool = False) -> None:
        self.file = file
        self.draft = draft
        self._problems: dict[Problem, None] = {}
        self._suggested = 0

    def error(self, at: Located, cause: str, fix: str | None = None) -> None:
        self._add("error", at, cause, fix)

    def warn(self, at: Located, cause: str, fix: str | None = None) -> None:
        self._add("warning", at, cause, fix)

    def unfinished(self, at: Located, cause: str, fix: str | None = None) -> None:
        """An error that a draft may have. The caller carries on with a playable stand-in."""
        self._add("warning" if self.draft else "error", at, cause, fix)

    def suggest(self, word: str | None, known: Iterable[str]) -> str | None:
        if not word or self._suggested >= _SUGGESTIONS:
            return None
        self._suggested += 1
        return f"did you mean '{close}'?" if (close := closest(word, known)) else None

    def conclude(self) -> tuple[Problem, ...]:
        """The warnings, in line order. Raises `ModelError` if there are errors."""
        problems = sorted(self._problems, key=lambda problem: problem.line or 0)
        if errors := [problem for problem in problems if problem.severity == "error"]:
            raise ModelError(errors)
        return tuple(problems)

    def _add(self, severity: Literal["error", "warning"], at: Located, cause: str, fix: str | None) -> None:
        cause = shorten(cause, _CAUSE_LENGTH)
        problem = Problem(file=self.file, line=at.line, element=at.id, cause=cause, fix=fix, severity=severity)
        self._problems[problem] = None


def refusal(file: str, cause: str, fix: str | None = None, line: int | None = None) -> ModelError:
    """The error for a file that cannot be read any further."""
    return ModelError([Problem(file=file, line=line, cause=cause, fix=fix)])


def check_size(size: int, file: str, limits: Limits) -> None:
    if size > limits.model_bytes:
        cause = f"the file is larger than the limit of {limits.model_bytes:,} bytes"
        raise refusal(file, cause, "split it or raise Limits.model_bytes")
