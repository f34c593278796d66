"""`execution` and `task`: Camunda's Java interfaces over an `Environment`."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, ClassVar

from bpmnkit.expressions import methods
from bpmnkit.expressions.coercion import to_int, to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.methods.common import Methods
from bpmnkit.expressions.schedules import to_datetime
from bpmnkit.expressions.values import Handle, data, describe
from bpmnkit.model.expression import MISSING, Environment

PLACE_GETTERS = {
    "getId": "execution_id",
    "getActivityInstanceId": "execution_id",
    "getProcessInstanceId": "instance_id",
    "getProcessDefinitionId": "definition_id",
    "getProcessDefinitionKey": "process",
    "getBusinessKey": "business_key",
    "getProcessBusinessKey": "business_key",
    "getCurrentActivityId": "element_id",
    "getActivityId": "element_id",
    "getCurrentActivityName": "element_name",
    "getCurrentTransitionId": "flow_id",
    "getEventName": "event",
}
TASK_GETTERS = {
    "getId": "id",
    "getTaskDefinitionKey": "element_id",
    "getName": "name",
    "getDescription": "description",
    "getAssignee": "assignee",
    "getOwner": "owner",
    "getPriority": "priority",
    "getDueDate": "due_at",
    "getFollowUpDate": "follow_up_at",
    "getFormKey": "form_key",
}


def get_variable(environment: Environment, name: Any, local: bool = False) -> Any:
    value = environment.get(to_text(name), local)
    return None if value is MISSING else value


def all_variables(environment: Environment, local: bool = False) -> dict[str, Any]:
    return {name: environment.get(name, local) for name in environment.names(local)}


def _variable_methods(local: bool) -> Methods:
    def set_all(environment: Environment, values: Any) -> None:
        if not isinstance(values, dict):
            raise ExpressionError(f"{describe(values)} is not a map")
        for name, value in values.items():
            environment.set(name, value, local)

    def remove_all(environment: Environment, names: Any = None) -> None:
        for name in environment.names(local) if names is None else names:
            environment.remove(to_text(name), local)

    table: Methods = {
        "getVariable": lambda environment, name: get_variable(environment, name, local),
        "getVariables": lambda environment: all_variables(environment, local),
        "getVariableNames": lambda environment: environment.names(local),
        "hasVariable": lambda environment, name: to_text(name) in environment.names(local),
        "hasVariables": lambda environment: bool(environment.names(local)),
        "setVariable": lambda environment, name, value: environment.set(to_text(name), value, local),
        "setVariables": set_all,
        "removeVariable": lambda environment, name: environment.remove(to_text(name), local),
        "removeVariables": remove_all,
    }
    return {name + "Local" * local: method for name, method in table.items()}


def _task_setter(field: str) -> Callable[[Environment, Any], None]:
    def convert(environment: Environment, value: Any) -> Any:
        if field == "priority":
            return to_int(value)
        if value is None:
            return None
        return to_datetime(value, environment.now) if field.endswith("_at") else to_text(value)

    return lambda environment, value: setattr(environment.task, field, convert(environment, value))


def _candidate_methods(kind: str, field: str) -> Methods:
    def add(environment: Environment, names: Any) -> None:
        added = map(to_text, names if isinstance(names, list) else [names])
        setattr(environment.task, field, list(dict.fromkeys([*getattr(environment.task, field), *added])))

    def delete(environment: Environment, name: Any) -> None:
        setattr(environment.task, field, [other for other in getattr(environment.task, field) if other != name])

    return {f"addCandidate{kind}": add, f"addCandidate{kind}s": add, f"deleteCandidate{kind}": delete}


def _candidates(environment: Any) -> list[dict[str, str | None]]:
    users = [{"userId": user, "groupId": None} for user in environment.task.candidate_users]
    return users + [{"userId": None, "groupId": group} for group in environment.task.candidate_groups]


def _set_business_key(environment: Environment, key: Any) -> None:
    environment.set_business_key(None if key is None else to_text(key))


_SHARED: Methods = {
    **_variable_methods(local=False),
    **_variable_methods(local=True),
    **{getter: attrgetter(f"place.{field}") for getter, field in PLACE_GETTERS.items()},
    "getTenantId": lambda environment: None,
}


class Scope(Handle):
    __slots__ = ("_environment",)
    METHODS: ClassVar[Methods]

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def argument(self) -> Environment:
        return self._environment

    def read(self, name: str) -> Any:
        for getter in methods.getters(name):
            if getter in self.METHODS:
                return self.call(getter, ())
        return super().read(name)

    def call(self, name: str, arguments: Sequence[Any]) -> Any:
        if not (method := self.METHODS.get(name)):
            raise methods.no_method(self, name, self.METHODS)
        try:
            return method(self._environment, *map(data, arguments))
        except TypeError as error:
            raise ExpressionError(f"{name}() does not take these {len(arguments)} arguments") from error


class Execution(Scope):
    __slots__ = ()
    METHODS: ClassVar[Methods] = {
        **_SHARED,
        "setProcessBusinessKey": _set_business_key,
        "getProcessInstance": lambda environment: Instance(environment),
    }


class Instance(Scope):
    """`execution.processInstance`. It has no local variables, because an `Environment` is one scope's view."""

    __slots__ = ()
    METHODS: ClassVar[Methods] = {
        **{name: method for name, method in Execution.METHODS.items() if not name.endswith("Local")},
        "getId": attrgetter("place.instance_id"),
    }


class Task(Scope):
    __slots__ = ()
    METHODS: ClassVar[Methods] = {
        **_SHARED,
        **{getter: attrgetter(f"task.{field}") for getter, field in TASK_GETTERS.items()},
        **{f"s{getter[1:]}": _task_setter(field) for getter, field in TASK_GETTERS.items() if not field.endswith("id")},
        **_candidate_methods("User", "candidate_users"),
        **_candidate_methods("Group", "candidate_groups"),
        "getCandidates": _candidates,
        "getExecution": Execution,
        "getExecutionId": attrgetter("place.execution_id"),
    }
