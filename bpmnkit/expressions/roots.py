"""What a name or a function at the start of a path stands for."""

from collections.abc import Callable, Sequence
from typing import Any

from bpmnkit.expressions.errors import ExpressionError, UnknownVariable, suggestion
from bpmnkit.expressions.execution import Execution, Task, all_variables
from bpmnkit.expressions.exposed import Exposed, find_exposed
from bpmnkit.expressions.methods import spin
from bpmnkit.model.expression import MISSING, Environment

Evaluator = Callable[[Environment], Any]

_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "now": (0, lambda environment: environment.now),
    "dateTime": (0, lambda environment: environment.now),
    "currentUser": (0, lambda environment: environment.user),
    "S": (1, lambda environment, value: spin.parse(value)),
    "JSON": (1, lambda environment, value: spin.parse(value)),
}


def _instance(environment: Environment) -> dict[str, Any]:
    place = environment.place
    return {
        "id": place.instance_id,
        "businessKey": place.business_key,
        "definitionId": place.definition_id,
        "processId": place.process,
        "startedBy": place.started_by,
    }


def _session(environment: Environment) -> dict[str, Any]:
    return {"userId": environment.place.started_by if environment.result is None else environment.user}


CONTEXTS: dict[str, Evaluator] = {
    "variables": all_variables,
    "result": lambda environment: None if environment.result is None else dict(environment.result),
    "instance": _instance,
    "session": _session,
}
# These yield to a variable of the same name.
_FALLBACKS: dict[str, Evaluator] = {"connector": Execution, "authenticatedUserId": lambda environment: environment.user}


def root(name: str, template: bool) -> Evaluator:
    def named(environment: Environment) -> Any:
        value = environment.get(name)
        return _not_a_variable(environment, name, template) if value is MISSING else value

    if name == "task":
        return lambda environment: named(environment) if environment.task is None else Task(environment)
    return Execution if name == "execution" else named


def _not_a_variable(environment: Environment, name: str, optional: bool) -> Any:
    if (exposed := find_exposed(environment, name)) is not MISSING:
        return exposed
    if name in _FALLBACKS:
        return _FALLBACKS[name](environment)
    if optional:
        return None
    raise UnknownVariable(name, environment.names())


def is_built_in_function(name: str) -> bool:
    return name in _FUNCTIONS


def function(name: str, argument_count: int) -> Callable[..., Any]:
    """A built-in or an exposed function, which takes the environment and then its arguments."""
    if name not in _FUNCTIONS:
        return lambda environment, *arguments: _call_exposed(environment, name, arguments)
    wanted, built_in = _FUNCTIONS[name]
    if argument_count != wanted:
        raise ExpressionError(f"{name}() takes {'one argument' if wanted else 'no arguments'}")
    return built_in


def _call_exposed(environment: Environment, name: str, arguments: Sequence[Any]) -> Any:
    if not isinstance(exposed := find_exposed(environment, name), Exposed):
        hint = suggestion(name, _FUNCTIONS) or f" (provide it with engine.expose('{name}', function))"
        raise ExpressionError(f"there is no function {name}(){hint}")
    return exposed.call_itself(arguments)
