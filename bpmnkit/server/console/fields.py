"""The fields of a form, made from a model's form fields, from a JSON Schema, or from a task's declared outputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from bpmnkit.server.console.display import label, text
from bpmnkit.tasks import Form, FormField

Kind = Literal[
    "text", "paragraph", "integer", "number", "decimal", "date", "datetime", "checkbox", "choice", "choices",
    "lines", "json", "any",
]  # fmt: skip
Schema = Mapping[str, Any]

_MOST_DEPTH = 3  # what lies deeper, or contains itself, is typed as JSON
_CAMUNDA_KINDS: dict[str, Kind] = {"string": "text", "long": "integer", "boolean": "checkbox", "date": "date"}
_SCHEMA_KINDS: dict[str, Kind] = {"string": "text", "integer": "integer", "number": "number", "object": "json"}
# A model's schema may be some form library's own, or faulty. A keyword whose value is of another type is ignored.
_KEYWORDS: dict[str, Any] = {
    "$ref": str, "title": str, "description": str, "format": str, "maxLength": int, "readOnly": bool,
    "type": str | list, "properties": Mapping, "items": Mapping, "required": list, "enum": list, "anyOf": list,
    "allOf": list, "oneOf": list, "const": object, "default": object,
}  # fmt: skip
_FORMATS: dict[str, Kind] = {"date": "date", "date-time": "datetime", "textarea": "paragraph"}


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    """Where its value goes in the payload. Without a path, it is the whole payload."""
    label: str
    kind: Kind = "text"
    required: bool = False
    hint: str = ""
    initial: Any = None
    choices: tuple[tuple[Any, str], ...] = ()
    readonly: bool = False
    as_json: bool = False
    """Whether a date is submitted as text, as a JSON Schema expects it."""

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def name(self) -> str:
        return f"field.{self.key}"


def of_form(form: Form, inputs: Mapping[str, Any]) -> list[Field]:
    """What completing a task asks for."""
    found = [_modelled(field) for field in form.fields]
    if form.json_schema is not None:
        found += of_schema(form.json_schema, inputs)
    found += (Field((name,), label(name), "any") for name in form.outputs or () if all(f.path for f in found))
    if not found and form.json_schema is None and form.outputs is None:
        return [Field((), "Variables", "json", hint='This task has no form. To set variables: {"approved": true}')]
    return [field for index, field in enumerate(found) if not any(_overlap(field, one) for one in found[:index])]


def _overlap(field: Field, earlier: Field) -> bool:
    return field.path == earlier.path[: len(field.path)] or earlier.path == field.path[: len(earlier.path)]


def _modelled(field: FormField) -> Field:
    def is_on(constraint: str) -> bool:
        return constraint in field.constraints and (field.constraints[constraint] or "").strip().lower() != "false"

    kind = "choice" if field.choices else _CAMUNDA_KINDS.get(field.type, "any")
    if kind == "date" and (isinstance(field.value, datetime) or "H" in (field.date_pattern or "")):
        kind = "datetime"
    return Field(
        (field.id,), field.label or label(field.id), kind, is_on("required"), field.properties.get("description", ""),
        field.value, tuple((id, name or id) for id, name in field.choices.items()), is_on("readonly"),
    )  # fmt: skip


def of_schema(schema: Schema, initial: Mapping[str, Any]) -> list[Field]:
    if "properties" not in (top := _resolved(schema, schema)):
        return [Field((), "Values", "json")]
    return list(_properties(top, schema, Field((), "", required=True, initial=initial)))


def _properties(schema: Schema, root: Schema, parent: Field) -> Iterator[Field]:
    known = parent.initial if isinstance(parent.initial, Mapping) else {}
    for name, raw in schema["properties"].items():
        part = _resolved(raw, root)
        title = part.get("title") if part.get("title") != name.replace("_", " ").title() else None  # pydantic's own
        field = Field(
            path=(*parent.path, name),
            label=": ".join(filter(None, [parent.label, title or label(name)])),
            kind=_kind(part, root),
            required=parent.required and name in schema.get("required", ()),
            hint=part.get("description", ""),
            initial=known.get(name, part.get("default", part.get("const")) if parent.required or known else None),
            choices=_choices(_resolved(part.get("items", part), root)),
            readonly=bool(part.get("readOnly")),
            as_json=True,
        )
        if part.get("properties") and len(field.path) < _MOST_DEPTH:
            yield from _properties(part, root, field)
        else:
            yield field


def _resolved(schema: object, root: Schema, depth: int = 0) -> Schema:
    """A schema without its reference, and without the alternative of being null."""
    if not isinstance(schema, Mapping) or depth > 10:
        return {}
    own = {key: value for key, value in schema.items() if isinstance(value, _KEYWORDS.get(key, ()))}
    if "$ref" in own:
        target = _resolved(_target(own.pop("$ref"), root), root, depth + 1)
        return {**target, "title": None, "description": "", **own}  # those of a class are for programmers
    options = [one for one in (*own.pop("anyOf", ()), *own.pop("allOf", ())) if one != {"type": "null"}]
    if len(options) == 1:
        return {**_resolved(options[0], root, depth + 1), **own}
    return {"type": [_resolved(one, root, depth + 1).get("type") for one in options], **own} if options else own


def _target(reference: str, root: Schema) -> object:
    found: object = root
    for step in reference.split("/")[1:]:
        found = found.get(step) if isinstance(found, Mapping) else None
    return found


def _types(schema: Schema) -> list[Any]:
    given = schema.get("type")
    return [name for name in (given if isinstance(given, list) else [given]) if name != "null"]


def _kind(schema: Schema, root: Schema) -> Kind:
    match _types(schema):
        case _ if _choices(schema):
            return "choice"
        case ["array"]:
            items = _resolved(schema.get("items"), root)
            return "choices" if _choices(items) else "lines" if items.get("type") == "string" else "json"
        case ["number", "string"]:  # how pydantic describes a Decimal
            return "decimal"
        case ["string"]:
            return _FORMATS.get(schema.get("format", ""), "paragraph" if schema.get("maxLength", 0) > 200 else "text")
        case [str(name)]:
            return _SCHEMA_KINDS.get(name, "any")
    return "any"


def _choices(schema: Schema) -> tuple[tuple[Any, str], ...]:
    if "enum" in schema or "const" in schema:
        values = schema["enum"] if "enum" in schema else [schema["const"]]
    elif _types(schema) == ["boolean"]:
        values = [True, False]
    else:
        return tuple((one["const"], text(one.get("title", one["const"]))) for one in _constants(schema))
    return tuple((value, _caption(value)) for value in values if value is not None)


def _constants(schema: Schema) -> list[Schema]:
    options = schema.get("oneOf", [])
    return options if all(isinstance(one, Mapping) and "const" in one for one in options) else []


def _caption(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return label(value) if isinstance(value, str) and value.isidentifier() else text(value)
