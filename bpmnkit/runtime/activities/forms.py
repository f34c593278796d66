"""Checking what a person submits against the task's output sets and form fields, before anything changes."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from bpmnkit.errors import InvalidSubmission
from bpmnkit.model import MISSING, FormField, OutputSet
from bpmnkit.runtime.state import Execution

_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "string": ("text", lambda value: isinstance(value, str)),
    "long": ("a whole number", lambda value: type(value) is int),
    "boolean": ("true or false", lambda value: type(value) is bool),
    "date": ("a date", lambda value: isinstance(value, date | str)),
}
# As in Camunda, `max` and `maxlength` exclude their bound.
_BOUNDS: dict[str, tuple[str, Callable[[Any, Decimal], bool]]] = {
    "min": ("must be at least {}", lambda value, bound: not _is_number(value) or value >= bound),
    "max": ("must be less than {}", lambda value, bound: not _is_number(value) or value < bound),
    "minlength": ("must have at least {} characters", lambda value, bound: len(str(value)) >= bound),
    "maxlength": ("must have fewer than {} characters", lambda value, bound: len(str(value)) < bound),
}


def check_submission(execution: Execution, submitted: Mapping[str, Any]) -> None:
    element = execution.element
    lacking = _lacking(element.user_task.output_sets if element.user_task else (), submitted)
    fields = element.form.fields if element.form else ()
    wrong = {field.id: " and ".join(found) for field in fields if (found := [*_problems(execution, field, submitted)])}
    problems = ["it needs " + ", or else ".join(" and ".join(names) for names in lacking)] if lacking else []
    problems += (f"{id} {problem}" for id, problem in wrong.items())
    if problems:
        needed = dict.fromkeys(min(lacking, key=len, default=()), "is required")
        raise InvalidSubmission(f"task {element.id} cannot be completed: {'; '.join(problems)}", needed | wrong)


def _lacking(sets: tuple[OutputSet, ...], submitted: Mapping[str, Any]) -> list[list[str]]:
    """What each output set lacks; nothing if one of them is complete."""
    missing = [[name for name in outputs.required if submitted.get(name) is None] for outputs in sets]
    return missing if all(missing) else []


def _problems(execution: Execution, field: FormField, submitted: Mapping[str, Any]) -> Iterator[str]:
    value = submitted.get(field.id)
    if value is None or value == "":
        known = field.id not in submitted and (field.default or execution.lookup(field.id) not in (None, MISSING))
        if _is_on(field, "required") and not known:
            yield "is required"
    elif _is_on(field, "readonly"):
        yield "is read-only"
    elif field.type in _TYPES and not _TYPES[field.type][1](value):
        yield f"must be {_TYPES[field.type][0]}"
    elif field.choices and not (isinstance(value, str) and value in field.choices):
        yield f"must be one of {', '.join(field.choices)}"
    else:
        yield from _bound_problems(field, value)


def _bound_problems(field: FormField, value: Any) -> Iterator[str]:
    for name, (problem, holds) in _BOUNDS.items():
        bound = (field.constraints.get(name) or "").strip()
        if bound.removeprefix("-").replace(".", "", 1).isdecimal() and not holds(value, Decimal(bound)):
            yield problem.format(bound)


def _is_on(field: FormField, constraint: str) -> bool:
    return constraint in field.constraints and (field.constraints[constraint] or "").strip().lower() != "false"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)
