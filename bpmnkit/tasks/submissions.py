"""Checks of what is submitted that need no instance: its size, and the task's JSON Schema."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from bpmnkit.errors import InvalidInput, InvalidSubmission
from bpmnkit.limits import Limits
from bpmnkit.model import Element
from bpmnkit.runtime.variables import checked
from bpmnkit.values import Packed, decode, pack

if TYPE_CHECKING:
    from jsonschema import ValidationError

Variables = Mapping[str, Any] | None


def packed(variables: Variables, limits: Limits) -> Packed:
    if variables is not None and not isinstance(variables, Mapping):
        raise InvalidInput(f"variables must be a mapping, not {type(variables).__name__}")
    try:
        stored = pack("payload", variables or {}, limits)
    except InvalidInput:
        checked(variables, limits)  # which names the variable, if one alone is at fault
        raise
    assert isinstance(stored, Packed)
    if (size := len(stored.body.encode())) > limits.task_payload_bytes:
        raise InvalidInput(f"the payload has {size:,} bytes; the limit is {limits.task_payload_bytes:,}")
    return stored


def refusal(what: str, faults: Mapping[str, str]) -> InvalidSubmission:
    causes = "; ".join(f"{field.lstrip('$') or 'payload'}: {cause}" for field, cause in faults.items())
    return InvalidSubmission(f"{what} is refused: {causes}", faults)


def check_schema(element: Element, submitted: Packed) -> None:
    """A `formSchema` that does not describe an object is some form library's own, and is only passed on."""
    schema = element.form.schema if element.form else None
    if schema and (schema.get("type") == "object" or ("type" not in schema and "properties" in schema)):
        data = to_builtins(decode(submitted.body), builtin_types=(Decimal,))
        if faults := {path: cause for error in _errors(element, dict(schema), data) for path, cause in _faults(error)}:
            raise refusal(f"the submission for task {element.id}", faults)


def _errors(element: Element, schema: dict[str, Any], data: Any) -> list["ValidationError"]:
    from jsonschema import SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = validators.validator_for(schema)
    try:
        validator.check_schema(schema)
        return list(validator(schema, registry=Registry()).iter_errors(data))  # an empty registry fetches nothing
    except (SchemaError, Unresolvable, re.error) as error:
        cause = getattr(error, "message", error)
        raise InvalidInput(f"the formSchema of task {element.id} is faulty: {cause}") from error


def _faults(error: "ValidationError") -> Iterator[tuple[str, str]]:
    """The library's own messages quote the values, and these go into the audit trail."""
    path, rule = [str(part) for part in error.absolute_path], error.validator_value
    if error.validator == "required" and isinstance(rule, list) and isinstance(error.instance, dict):
        yield from ((".".join([*path, name]), "is required") for name in rule if name not in error.instance)
    else:
        yield ".".join(path), f"does not meet {error.validator}: {rule}"
