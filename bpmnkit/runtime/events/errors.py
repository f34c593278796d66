"""Errors: BPMN errors by their code, and exceptions by the name of their class."""

from collections.abc import Callable

from bpmnkit.errors import BpmnError, StoreError
from bpmnkit.expressions import to_text
from bpmnkit.model import Error, EventDefinition
from bpmnkit.runtime.environment import Surroundings
from bpmnkit.runtime.events.propagation import find_catcher
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import checked, write

_ANY_EXCEPTION = frozenset(
    f"{package}{name}" for package in ("java.lang.", "") for name in ("Exception", "RuntimeException", "Throwable")
)


class ErrorEnd(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        if isinstance(error := self.element.event, Error):
            throw(run, execution, modelled(Surroundings(run, execution), error))


def modelled(around: Surroundings, error: Error) -> BpmnError:
    message = error.message(around) if error.message else None
    return BpmnError(error.code or "", None if message is None else to_text(message))


def throw(run: Run, execution: Execution, error: Exception) -> None:
    """Hand an error to the nearest event that catches it, or fail the step."""
    if isinstance(error, StoreError):
        raise error
    if isinstance(error, BpmnError):
        write(run, execution, checked(error.variables, run.step.settings.limits))
    found = find_catcher(run, execution, _matcher(error))
    if found is None or not isinstance(event := found.catcher.element.event, Error):
        raise failure(execution, error)
    if isinstance(error, BpmnError):
        found.catch(run, {event.code_variable: error.code, event.message_variable: error.message})
    else:
        message = str(error).encode(errors="backslashreplace").decode()  # such as a file's undecodable name
        found.catch(run, {event.code_variable: event.code, event.message_variable: message})


def _matcher(error: Exception) -> Callable[[EventDefinition | None], bool]:
    codes: set[str | None] = {None, error.code} if isinstance(error, BpmnError) else _class_names(error)
    return lambda event: isinstance(event, Error) and event.code in codes


def _class_names(error: Exception) -> set[str | None]:
    classes = [kind for kind in type(error).__mro__ if issubclass(kind, Exception)]
    names = {name for kind in classes for name in (kind.__name__, f"{kind.__module__}.{kind.__qualname__}")}
    # Libraries are known by their top package: httpx.ConnectError, not the private module that defines it.
    return {*names, *(f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in classes), *_ANY_EXCEPTION}
