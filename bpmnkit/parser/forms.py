"""Forms of user tasks and start events."""

from typing import Any

from msgspec import DecodeError, json
from msgspec.structs import replace

from bpmnkit.model import Element, Form, FormField
from bpmnkit.parser.mappings import properties
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader

_TYPES = ("string", "long", "boolean", "date", "enum")
_BOUNDS = ("min", "max", "minlength", "maxlength")
_CONSTRAINTS = ("required", "readonly", "validator", *_BOUNDS)


def with_form(element: Element, node: Node, reader: Reader) -> Element:
    _check_reference(node, reader)
    data = node.extensions.first("camunda:formData") or Node("camunda:formData")
    form = Form(
        key=reader.attribute(node, "camunda:formKey") or reader.attribute(node, "camunda:formRef"),
        fields=tuple(_field(field, reader) for field in data.all("camunda:formField")),
        schema=_schema(node, reader),
        business_key=data.get("businessKey"),
    )
    if legacy := node.extensions.first("camunda:formProperty"):
        reader.warn(legacy, "camunda:formProperty is not read", "use camunda:formField")
    return replace(element, form=form) if form.key or form.fields or form.schema is not None else element


def _check_reference(node: Node, reader: Reader) -> None:
    if node.get("camunda:formRef") is None:
        return
    if node.get("camunda:formKey"):
        reader.unfinished(node, "formKey and formRef are both set", "keep one")
    reader.one_of(node, "formRefBinding", node.get("camunda:formRefBinding"), ("latest", "deployment", "version"))


def _field(node: Node, reader: Reader) -> FormField:
    kind = reader.required(node, "type") or "string"
    if kind not in _TYPES:
        reader.warn(node, f"values of the form field type '{kind}' are not checked", reader.suggest(kind, _TYPES))
    constraints = [child for block in node.all("camunda:validation") for child in block.all("camunda:constraint")]
    return FormField(
        id=reader.required(node, "id"),
        label=node.get("label"),
        type=kind,
        default=reader.attribute(node, "defaultValue"),
        date_pattern=node.get("datePattern"),
        choices={value.get("id") or "": value.get("name") or "" for value in node.all("camunda:value")},
        constraints=dict(_constraint(child, reader) for child in constraints),
        properties=properties(node, key="id"),
    )


def _constraint(node: Node, reader: Reader) -> tuple[str, str | None]:
    name = reader.required(node, "name")
    if name and name not in _CONSTRAINTS:
        reader.warn(node, f"the constraint '{name}' is not checked", reader.suggest(name, _CONSTRAINTS))
    return name, node.get("config")


def _schema(owner: Node, reader: Reader) -> dict[str, Any] | None:
    node = owner.extensions.first("bpmnkit:formSchema")
    try:
        return json.decode(node.text, type=dict[str, Any]) if node else None
    except (DecodeError, RecursionError) as error:
        reader.error(owner, f"formSchema is not a JSON object: {error}")
        return None
