"""Typed contracts: pydantic models for what a handler reads and what it returns."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from types import CoroutineType
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, ValidationError

from bpmnkit.errors import ContractBreach, InvalidInput
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.handlers import as_variables
from bpmnkit.runtime.registry import HandlerFunction

Model = type[BaseModel]
_SHOWN = 10  # problems in one message


def with_inputs(function: Callable[..., Any], model: Model) -> HandlerFunction:
    """Call the handler with the model, filled from the variables, as its second argument."""
    names = _names(model, "inputs")
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        raise InvalidInput(f"a handler with inputs takes two arguments: (ctx, inputs: {model.__name__})") from None
    return lambda ctx: function(ctx, _validate(model, {name: ctx[name] for name in names if name in ctx}, "input"))


def with_outputs(function: HandlerFunction, model: Model) -> HandlerFunction:
    names = _names(model, "outputs")

    def check(result: Any) -> dict[str, Any]:
        return (result if isinstance(result, model) else _parse(model, names, result)).model_dump(by_alias=True)

    async def check_later(pending: Any) -> dict[str, Any]:
        return check(await pending)

    def handler(ctx: Context) -> Any:
        result = function(ctx)
        return check_later(result) if type(result) is CoroutineType else check(result)

    return handler


def _parse(model: Model, names: list[str], result: Any) -> BaseModel:
    variables = {} if result is None else as_variables(result)
    if variables is None:
        raise ContractBreach(f"the handler returned a {type(result).__name__}, not a {model.__name__} or a dict")
    # Pydantic would drop these without a word.
    if model.model_config.get("extra") != "allow" and (stray := [name for name in variables if name not in names]):
        raise ContractBreach(f"output variable {stray[0]!r} is not declared by {model.__name__}")
    return _validate(model, variables, "output")


def _validate(model: Model, variables: Mapping[str, Any], side: str) -> BaseModel:
    try:
        return model.model_validate(variables)
    except ValidationError as error:
        problems = [_describe(side, found["loc"], found["msg"]) for found in error.errors()[:_SHOWN]]
    # Raised out here, so that the incident's traceback does not quote the values.
    raise ContractBreach(f"the contract {model.__name__} is broken: {'; '.join(problems)}")


def _describe(side: str, place: tuple[int | str, ...], message: str) -> str:
    return f"{side} variable {'.'.join(map(str, place))!r}: {message}" if place else f"{side}: {message}"


def _names(model: Model, option: str) -> list[str]:
    """The variables that a model's fields may come from."""
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InvalidInput(f"{option} must be a pydantic model class, not {model!r}")
    return [found for name, field in model.model_fields.items() for found in (name, *_aliases(field.validation_alias))]


def _aliases(alias: str | AliasPath | AliasChoices | None) -> Iterator[str]:
    for choice in alias.choices if isinstance(alias, AliasChoices) else [alias] if alias else []:
        yield str(choice.path[0]) if isinstance(choice, AliasPath) else choice
