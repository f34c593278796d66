"""Checks a definition's shape, and words the faults for whoever wrote the file."""

from collections import defaultdict
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bpmnkit.parser.documents import Document
from bpmnkit.parser.node import Node
from bpmnkit.parser.report import Report
from bpmnkit.parser.structured import schema

Path = tuple[str | int, ...]

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}
_PARTS = [part for part in vars(schema).values() if isinstance(part, type) and issubclass(part, schema.Part)]
_KEYS = {field.alias or name for part in _PARTS for name, field in part.model_fields.items()}


def validate(document: Document, report: Report) -> None:
    """Raises `ModelError` with every fault of shape."""
    try:
        schema.Definition.model_validate(document.data)
    except ValidationError as error:
        _report(error.errors(include_url=False), document, report)
        report.conclude()


def _report(errors: list[ErrorDetails], document: Document, report: Report) -> None:
    # A value that fits no member of a union has one error for each member: only the deepest ones say something.
    mistyped: dict[Path, list[ErrorDetails]] = defaultdict(list)
    explained: set[Path] = set()
    for error in errors:
        path = _path(error, document.data)
        explained.update(path[:length] for length in range(len(path)))
        if error["type"] in _EXPECTED or error["type"] == "literal_error":
            mistyped[path].append(error)
        else:
            explained.add(path)
            report.error(_place(path, document), *_describe(error, report))
    for path, alternatives in mistyped.items():
        if path not in explained:
            report.error(_place(path, document), *_describe_type(path, alternatives))


def _path(error: ErrorDetails, value: Any) -> Path:
    """The error's location without the names of union members, which pydantic mixes in."""
    path = []
    for step in error["loc"]:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and isinstance(step, int)):
            path.append(step)
            value = value[step]  # type: ignore[index]
    return tuple(path)


def _place(path: Path, document: Document) -> Node:
    value, owner = document.data, document.data.get("id")
    for step in path:
        value = value[step]
        owner = value.get("id", owner) if isinstance(value, dict) else owner
    return Node("", line=document.line(*path), id=str(owner) if isinstance(owner, str | int) else None)


def _describe(error: ErrorDetails, report: Report) -> tuple[str, str | None]:
    key = str(error["loc"][-1])
    match error["type"]:
        case "missing":
            return f"'{key}' is missing", None
        case "union_tag_not_found":
            return "'type' is missing", None
        case "extra_forbidden":
            return f"'{key}' has no meaning here", "remove it" if key in _KEYS else report.suggest(key, _KEYS)
        case "union_tag_invalid":
            tag, known = error["ctx"]["tag"], error["ctx"]["expected_tags"].replace("'", "")
            return f"the type '{tag}' is not supported", report.suggest(tag, known.split(", ")) or f"use one of {known}"
    return f"'{key}' is not valid: {error['msg']}", None


def _describe_type(path: Path, errors: list[ErrorDetails]) -> tuple[str, str | None]:
    wanted = dict.fromkeys(_EXPECTED.get(error["type"]) or error["ctx"]["expected"].lower() for error in errors)
    key = next(step for step in reversed(path) if isinstance(step, str))
    subject = f"'{key}'" if key == path[-1] else f"each item of '{key}'"
    quotable = "text" in wanted and isinstance(errors[0]["input"], int | float)
    return f"{subject} must be {' or '.join(wanted)}", "put it in quotes" if quotable else None
