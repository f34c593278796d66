"""How data moves into and out of elements."""

from collections.abc import Mapping

from msgspec import Struct

from bpmnkit.model.expression import Expression


class Parameter(Struct, frozen=True, kw_only=True):
    """One input or output mapping, or one injected field. Lists, maps and scripts are expressions too."""

    name: str
    value: Expression


class Transfer(Struct, frozen=True, kw_only=True):
    """A `camunda:in` or `camunda:out`. With no target, it passes all variables."""

    target: str | None = None
    variable: str | None = None
    value: Expression | None = None
    local: bool = False


class FormField(Struct, frozen=True, kw_only=True):
    id: str
    label: str | None = None
    type: str = "string"
    default: Expression | None = None
    date_pattern: str | None = None
    choices: Mapping[str, str] = {}
    constraints: Mapping[str, str | None] = {}
    properties: Mapping[str, str] = {}


class OutputSet(Struct, frozen=True, kw_only=True):
    """One acceptable combination of a task's declared outputs."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
