"""What activities do: run code, call a process, wait for a person or a worker, repeat."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from bpmnkit.model.data import FormField, OutputSet, Parameter, Transfer
from bpmnkit.model.events import Error, Timer
from bpmnkit.model.expression import Expression


class Handler(Struct, frozen=True, kw_only=True):
    """Code that the application registers under one of `names`, tried in order, or under the element's id."""

    names: tuple[str, ...] = ()
    selector: Expression | None = None  # gives the name at run time, where the model computes it
    fields: tuple[Parameter, ...] = ()


class Evaluation(Struct, frozen=True, kw_only=True):
    """An expression or a script."""

    expression: Expression
    language: str | None = None  # lower case; None for `camunda:expression`


class Connector(Struct, frozen=True, kw_only=True):
    """A handler with inputs and outputs of its own."""

    name: str
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()


class ErrorRule(Struct, frozen=True, kw_only=True):
    """A `camunda:errorEventDefinition`: the error that an external task throws when the condition holds."""

    condition: Expression
    error: Error


class External(Struct, frozen=True, kw_only=True):
    topic: Expression
    priority: Expression | None = None
    errors: tuple[ErrorRule, ...] = ()


Implementation = Handler | Evaluation | Connector | External


class Listener(Struct, frozen=True, kw_only=True):
    event: str | None  # None for every event
    action: Handler | Evaluation
    id: str | None = None
    timer: Timer | None = None  # of a timeout listener


class Call(Struct, frozen=True, kw_only=True):
    process: Expression
    binding: Literal["latest", "deployment", "version", "versionTag"] = "latest"
    version: Expression | None = None  # the number or the tag
    business_key: Expression | None = None
    inputs: tuple[Transfer, ...] = ()
    outputs: tuple[Transfer, ...] = ()
    mapper: Handler | None = None  # camunda:variableMappingClass or its delegate expression


class UserTask(Struct, frozen=True, kw_only=True):
    name: Expression | None = None
    description: Expression | None = None
    assignee: Expression | None = None
    candidate_users: tuple[Expression, ...] = ()
    candidate_groups: tuple[Expression, ...] = ()
    priority: Expression | None = None
    due: Expression | None = None
    follow_up: Expression | None = None
    listeners: tuple[Listener, ...] = ()
    attributes: tuple[Parameter, ...] = ()  # the element's extension properties, compiled
    data_inputs: tuple[Parameter, ...] = ()  # each gives MISSING where its variable is unset
    data_outputs: Mapping[str, str] | None = None  # submitted name -> variable; None where none are declared
    output_sets: tuple[OutputSet, ...] = ()


class Form(Struct, frozen=True, kw_only=True):
    key: Expression | None = None
    fields: tuple[FormField, ...] = ()
    schema: Mapping[str, Any] | None = None
    business_key: str | None = None  # the field of a start form whose value is the business key


class MultiInstance(Struct, frozen=True, kw_only=True):
    """The element's own async flags belong to the body; the ones here, to each child."""

    sequential: bool = False
    cardinality: Expression | None = None
    collection: Expression | None = None
    element_variable: str | None = None
    completion: Expression | None = None
    async_before: bool = False
    async_after: bool = False
    exclusive: bool = True
    retry_cycle: Expression | None = None
    priority: Expression | None = None
    output_collection: str | None = None
    output_element: Expression | None = None
    results: tuple[str, ...] = ()  # the variables that `output_element` reads, of which each child has its own
    max_active: Expression | None = None


class StandardLoop(Struct, frozen=True, kw_only=True):
    condition: Expression | None = None
    test_before: bool = False
    maximum: int | None = None
