"""The application's objects, as expressions reach them."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

from bpmnkit.expressions.errors import ExpressionError, suggestion
from bpmnkit.expressions.methods import getters, snake_case
from bpmnkit.expressions.values import SCALARS, Handle, admit, plain
from bpmnkit.model.expression import MISSING, Environment


def find_exposed(environment: Environment, name: str) -> Any:
    """What is exposed under this name, or `MISSING`. Exposed data is data, with no Python methods."""
    target = MISSING if name.startswith("_") else environment.exposed(name)
    if target is MISSING:
        return MISSING
    if type(target) in SCALARS or isinstance(target, Mapping | list | tuple | set | frozenset | str):
        return admit(target, environment.limits.variable_depth)
    return Exposed(environment, name, target)


class Exposed(Handle):
    """Offers an object's public methods, and those of its public attributes that are data."""

    __slots__ = ("_environment", "_name", "_target")

    def __init__(self, environment: Environment, name: str, target: Any) -> None:
        self._environment, self._name, self._target = environment, name, target

    def describe(self) -> str:
        return f"the exposed object '{self._name}'"

    def argument(self) -> Any:
        return self._target

    def read(self, name: str) -> Any:
        value = self._member(name)
        if value is not MISSING and not callable(value):
            return admit(value, self._environment.limits.variable_depth)
        for getter in () if name.startswith("_") else getters(name):
            if self._offers(method := self._member(getter)):
                return self._invoke(f"{self._name}.{getter}", method, ())
        raise self._lacks("property", name)

    def call(self, name: str, arguments: Sequence[Any]) -> Any:
        if not self._offers(method := self._member(name)):
            raise self._lacks("method", name)
        return self._invoke(f"{self._name}.{name}", method, arguments)

    def call_itself(self, arguments: Sequence[Any]) -> Any:
        if not callable(self._target):
            raise ExpressionError(f"{self.describe()} is not a function")
        return self._invoke(self._name, self._target, arguments)

    def _member(self, name: str) -> Any:
        if name.startswith("_"):
            return MISSING
        member = getattr(self._target, name, MISSING)
        return getattr(self._target, snake_case(name), MISSING) if member is MISSING else member

    def _offers(self, member: Any) -> bool:
        """Classes are never called, and a module does not offer what it merely imported."""
        if not callable(member) or isinstance(member, type):
            return False
        if not isinstance(self._target, ModuleType):
            return True
        listed = getattr(member, "__name__", None) in getattr(self._target, "__all__", ())
        return listed or f"{getattr(member, '__module__', '')}.".startswith(f"{self._target.__name__}.")

    def _invoke(self, label: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        depth = self._environment.limits.variable_depth
        # Copies, because the application may change what it is given.
        passed = [value.argument() if isinstance(value, Handle) else plain(value, depth) for value in arguments]
        return admit(self._environment.invoke(label, function, passed), depth)

    def _lacks(self, kind: str, name: str) -> ExpressionError:
        public = [other for other in dir(self._target) if not other.startswith("_") and other != name]
        return ExpressionError(f"{self.describe()} has no public {kind} '{name}'{suggestion(name, public)}")
