"""Comparing what was expected of an instance with how it stands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any
from uuid import UUID

from msgspec import Struct

from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Element, Kind
from bpmnkit.workbench.scenarios.format import Expectation
from bpmnkit.workbench.wording import shown

if TYPE_CHECKING:
    from bpmnkit.records import Job, Wait

_LONGEST_PATH = 60


def is_listening(element: Element, wait: "Wait") -> bool:
    """Whether it is the wait of an event that may interrupt, as opposed to one at which a token rests."""
    return element.kind in (Kind.BOUNDARY_EVENT, Kind.START_EVENT) and not wait.kind.startswith("async")


class Standing(Struct, frozen=True, kw_only=True):
    """An instance, together with those that it has called."""

    status: str
    path: Sequence[str]
    waiting: Sequence[str]
    jobs: Sequence["Job"]
    variables: Mapping[str, Any]
    title: Callable[[str], str]

    def differences(self, expected: Expectation) -> Iterator[tuple[str, str]]:
        """What was expected and what happened, for each expectation that is not met."""
        if expected.status not in (None, self.status):
            yield f"the instance is {expected.status}", f"it is {self.status}"
        if expected.waiting is not None and set(expected.waiting) != set(self.waiting):
            yield f"waiting at {self._all(expected.waiting)}", f"waiting at {self._all(self.waiting)}"
        incidents = [job.element_id for job in self.jobs if job.status == "failed"]
        if expected.incidents is not None and set(expected.incidents) != set(incidents):
            yield f"incidents at {self._all(expected.incidents)}", f"incidents at {self._all(incidents)}"
        yield from self._path(expected)
        yield from self._retries(expected)
        yield from self._variables(expected.variables or {})

    def _path(self, expected: Expectation) -> Iterator[tuple[str, str]]:
        if expected.path is not None and list(expected.path) != list(self.path):
            pairs = zip([*expected.path, None], [*self.path, None], strict=False)
            index, (wanted, found) = next((n, pair) for n, pair in enumerate(pairs) if pair[0] != pair[1])
            after = f"after '{self.title(self.path[index - 1])}'" if index else "first"
            yield f"{after}, {self._all([wanted] if wanted else [])}", self._all([found] if found else [])
        rest, last = iter(self.path), None
        for id in expected.passed or ():
            if id not in rest:
                order = f" after '{self.title(last)}'" if last and id in self.path else ""
                yield f"passed '{self.title(id)}'{order}", "it was not passed" + " in that order" * bool(order)
                break
            last = id
        for id in expected.not_passed or ():
            if id in self.path:
                yield f"not passed '{self.title(id)}'", "it was passed"

    def _retries(self, expected: Expectation) -> Iterator[tuple[str, str]]:
        for id, wanted in (expected.retries or {}).items():
            left = [job.retries for job in self.jobs if job.element_id == id]
            if wanted not in left:
                yield f"attempts left at '{self.title(id)}': {wanted}", str(left[0]) if left else "it has no job"

    def _variables(self, expected: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        for name, value in expected.items():
            if name not in self.variables and value is not None:
                yield f"{name} = {shown(value)}", f"it is not set{suggestion(name, self.variables)}"
            elif not is_same(value, self.variables.get(name)):
                yield f"{name} = {shown(value)}", f"{name} = {shown(self.variables[name])}"

    def _all(self, ids: Iterable[str]) -> str:
        return ", ".join(f"'{self.title(id)}'" for id in dict.fromkeys(ids)) or "nothing"

    def explain(self, expected: Expectation) -> list[str]:
        pairs = self.differences(expected)
        return [line for wanted, found in pairs for line in (f"expected: {wanted}", f"happened: {found}")]

    def background(self) -> list[str]:
        """What helps to see why."""
        lines = [f"path so far: {arrows(self.path, self.title)}"]
        lines += [f"waiting at: {self._all(self.waiting)}"] * bool(self.waiting)
        for job in self.jobs:
            left = f"attempts left: {job.retries}" if job.retries else "an incident"
            lines += [f"failed job: '{self.title(job.element_id)}' ({left}): {_error(job)}"] * bool(job.error)
        return lines


def _error(job: "Job") -> str:
    """With the exception's type, unless it is one of ours, whose message says it all."""
    is_told = job.error_type in (None, job.error, "StandInFailure", "ExecutionError", "MissingHandler", "BpmnError")
    return str(job.error) if is_told else f"{job.error_type}: {job.error}"


def arrows(path: Sequence[str], title: Callable[[str], str]) -> str:
    skipped = [f"({len(path) - _LONGEST_PATH:,} more)"] * (len(path) > _LONGEST_PATH)
    return " -> ".join([*skipped, *map(title, path[-_LONGEST_PATH:])]) or "nothing"


def is_same(expected: Any, actual: Any) -> bool:
    """YAML has no dates and no decimals, so these are compared with how they are written. True is not 1."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(is_same(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(is_same, expected, actual))
    with suppress(ValueError, InvalidOperation):
        if isinstance(actual, Decimal) and type(expected) in (str, int, float):
            return Decimal(str(expected)) == actual
        if isinstance(actual, date) and isinstance(expected, str):
            written = type(actual).fromisoformat(expected)
            return written == actual or (isinstance(actual, datetime) and written == actual.replace(tzinfo=None))
        if isinstance(actual, UUID) and isinstance(expected, str):
            return UUID(expected) == actual
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)
