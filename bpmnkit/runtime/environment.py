"""The world as an expression or a script sees it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from bpmnkit.limits import Limits
from bpmnkit.model import MISSING, Environment, Expression, Place, TaskData
from bpmnkit.runtime import variables
from bpmnkit.runtime.calls import call
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Execution
from bpmnkit.values import Packed


class Surroundings:
    """The `Environment` of one execution."""

    __slots__ = ("_event", "_execution", "_flow", "_last", "_run", "task")

    def __init__(
        self,
        run: Run,
        execution: Execution,
        event: str | None = None,
        task: TaskData | None = None,
        flow: str | None = None,
    ) -> None:
        self._run = run
        self._execution = execution
        self._event = event
        self._flow = flow
        self._last: tuple[Packed, Any] | None = None  # the packed variable that was read last, and its value
        self.task = task

    def get(self, name: str, local: bool = False) -> Any:
        execution = self._execution
        stored = self._own_scope().variables.get(name, MISSING) if local else execution.lookup(name)
        if type(stored) is not Packed:
            return stored
        self._last = stored, self._run.step.shared(execution.instance, stored)
        return self._last[1]

    def pass_on(self, expression: Expression) -> Any:
        """An expression's value, for storing. If that is just some variable's, it need not be packed again."""
        value = expression(self)
        return self._last[0] if self._last and value is self._last[1] else value

    def set(self, name: str, value: Any, local: bool = False) -> None:
        variables.assign(self._run, self._own_scope() if local else self._execution, name, value, local)

    def remove(self, name: str, local: bool = False) -> None:
        variables.write(self._run, self._own_scope() if local else self._execution, {name: MISSING}, local)

    def names(self, local: bool = False) -> list[str]:
        return list(self._own_scope().variables if local else self._execution.visible())

    def _own_scope(self) -> Execution:
        return self._execution if self.task else local_scope(self._run, self._execution)

    def set_business_key(self, key: str | None) -> None:
        self._execution.instance.business_key = key

    def exposed(self, name: str) -> Any:
        return self._run.step.settings.registry.exposed.get(name, MISSING)

    def invoke(self, label: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        ctx = self.context(label)
        ctx._given = [MISSING if argument is self else _as_given(argument) for argument in arguments]
        call(lambda ctx: function(*(ctx if given is self else given for given in arguments)), ctx)
        apply(self._run, ctx)
        if ctx._error is not None:
            raise ctx._error
        return ctx._result

    def context(self, name: str) -> Context:
        ctx = Context(self._run.step, self._execution, self._flow or self._execution.element.id, name)
        ctx.event, ctx.task = self._event, self.task
        return ctx

    def language(self, name: str) -> Callable[[str, Environment], Any] | None:
        return self._run.step.settings.registry.languages.get(name)

    @property
    def place(self) -> Place:
        execution, instance = self._execution, self._execution.instance
        return Place(
            instance_id=instance.id,
            execution_id=f"{instance.id}:{execution.id}" if execution.parent else instance.id,
            definition_id=instance.definition.id,
            process=instance.definition.process.id,
            business_key=instance.business_key,
            started_by=instance.started_by,
            element_id=execution.element.id,
            element_name=execution.element.name,
            flow_id=self._flow,
            event=self._event,
        )

    @property
    def result(self) -> Mapping[str, Any] | None:
        names = (self._execution.data or {}).get("result")
        return None if names is None else {name: self.get(name) for name in names}

    @property
    def now(self) -> datetime:
        return self._run.step.now

    @property
    def user(self) -> str | None:
        return self._run.step.user

    @property
    def limits(self) -> Limits:
        return self._run.step.settings.limits


def _as_given(argument: Any) -> Any:
    """An argument as it is before the call can change it. What is not data counts by its identity."""
    if type(argument) is list:
        return [_as_given(item) for item in argument]
    return {key: _as_given(item) for key, item in argument.items()} if type(argument) is dict else argument


def local_scope(run: Run, execution: Execution) -> Execution:
    """What "local" means in Camunda: a plain element on the only path through a scope shares that scope's variables."""
    parent = execution.parent
    return parent if parent and len(parent.children) == 1 and not run.node(execution).is_scope else execution


def evaluate(run: Run, execution: Execution, expression: Expression) -> Any:
    constant = expression.constant
    return expression(Surroundings(run, execution)) if constant is MISSING else constant


def holds(run: Run, execution: Execution, condition: Expression) -> bool:
    value = condition(Surroundings(run, execution))
    if value is True or value is False:
        return value
    raise failure(execution, f"the condition {condition.text.strip()} gives {value!r:.60}, not true or false")


def apply(run: Run, ctx: Context) -> None:
    """Make the changes that a call asked for."""
    if ctx._local_writes:
        variables.write(run, ctx._execution, ctx._local_writes, local=True)
    variables.write(run, ctx._execution, ctx._writes)
