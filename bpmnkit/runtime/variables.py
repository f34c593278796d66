"""Writing variables. A variable lives in the nearest scope that already has it, or else in the process."""

from collections.abc import Mapping
from typing import Any

from bpmnkit.errors import InvalidInput
from bpmnkit.limits import Limits
from bpmnkit.model import MISSING
from bpmnkit.runtime.run import Change, Run
from bpmnkit.runtime.state import Execution, Instance
from bpmnkit.values import Packed, Stored, check_name, pack

Variables = Mapping[str, Any] | None

# A child that hands back all that it was given would set these to old values, and its multi-instance would never end.
_PROGRESS = frozenset({"nrOfCompletedInstances", "nrOfActiveInstances"})


def checked(variables: Variables, limits: Limits) -> dict[str, Stored]:
    """A caller's variables in their stored form. Raises `InvalidInput`."""
    if variables is None:
        return {}
    if type(variables) is not dict and not isinstance(variables, Mapping):
        raise InvalidInput(f"variables must be a mapping of names to values, not a {type(variables).__name__}")
    stored = {}
    for name, value in variables.items():
        if type(name) is not str or not name.isidentifier():
            check_name(name)
        stored[name] = pack(name, value, limits)
    return stored


def assign(run: Run, execution: Execution, name: str, value: Any, local: bool = False) -> None:
    write(run, execution, checked({name: value}, run.step.settings.limits), local)


def write(run: Run, execution: Execution, stored: Mapping[str, Any], local: bool = False) -> None:
    """Set stored values, and remove those that are `MISSING`."""
    instance = execution.instance
    for name, value in stored.items():
        scope = execution
        while not local and name not in scope.variables and scope.parent is not None:
            scope = scope.parent
        if name in _PROGRESS and not local and scope.element.loop:
            continue
        if value is MISSING:
            _remove(run, scope, name)
            continue
        if instance.watched:
            run.changes.append(Change(scope, name, "update" if name in scope.variables else "create"))
        scope.variables[name] = value
        if type(value) is Packed and value.digest and value.body:
            instance.blobs[scope.id, name] = value
        if instance.log is not None:
            instance.log.append(("set", scope.element.id, scope.id, name, value))


def _remove(run: Run, scope: Execution, name: str) -> None:
    if scope.variables.pop(name, MISSING) is MISSING:
        return
    if scope.instance.watched:
        run.changes.append(Change(scope, name, "delete"))
    if scope.instance.log is not None:
        scope.instance.log.append(("removed", scope.element.id, scope.id, name))


def retain(instance: Instance, stored: Stored) -> Stored:
    """Have a large value stored, although no variable may hold it when the step ends."""
    if type(stored) is Packed and stored.digest and stored.body:
        instance.blobs[0, stored.digest] = stored
    return stored
