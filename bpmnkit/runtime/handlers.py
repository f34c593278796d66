"""Finding and running the code that a model names: handlers, listeners, expressions and scripts."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from bpmnkit.errors import MissingHandler
from bpmnkit.expressions import BUILT_IN_LANGUAGES, ExternalScript, run_for_effect, to_text
from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Evaluation, Expression, Handler, Listener, Parameter, TaskData
from bpmnkit.runtime.calls import call
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.environment import Surroundings, apply
from bpmnkit.runtime.registry import HandlerFunction
from bpmnkit.runtime.run import Run, Thrown
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import checked, write

_ADVICE = {"http-connector": 'name the hosts that it may call with engine.allow_http("api.example.com")'}


class Fields(Mapping[str, Any]):
    """Injected fields. As in Camunda, one is evaluated only if the handler reads it."""

    def __init__(self, fields: Iterable[Parameter], around: Surroundings) -> None:
        self._expressions = {field.name: field.value for field in fields}
        self._around = around
        self._read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self._expressions[name](self._around)
        return deepcopy(self._read[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._expressions)

    def __len__(self) -> int:
        return len(self._expressions)

    def __contains__(self, name: object) -> bool:
        return name in self._expressions

    def __eq__(self, other: object) -> bool:
        """A replay asks this of an earlier call's fields, where only those that it read matter."""
        if isinstance(other, Fields):
            return list(self) == list(other) and all(other[name] == value for name, value in self._read.items())
        return super().__eq__(other)


def find(run: Run, execution: Execution, names: Sequence[str]) -> tuple[str, HandlerFunction]:
    registry = run.step.settings.registry
    for name in names:
        if name in registry.handlers:
            return name, registry.handlers[name]
    if registry.fallback is None:
        raise _missing(execution, names[0], registry.handlers)
    return names[0], registry.fallback


def _missing(execution: Execution, name: str, known: Iterable[str]) -> MissingHandler:
    id = execution.element.id
    advice = _ADVICE.get(name) or f'add @engine.handler("{name}"){suggestion(name, known)}'
    message = f"{id}: nothing is registered to run this; {advice}"
    return MissingHandler(message, element_id=id, instance_id=execution.instance.id)


def invoke(run: Run, function: HandlerFunction, ctx: Context) -> Any:
    """Call the application, keep what it wrote, and hand what it raised to the error events."""
    call(function, ctx)
    if ctx._writes or ctx._local_writes:
        apply(run, ctx)
    if ctx._error is not None:
        raise Thrown(ctx._execution, ctx._error)
    return ctx._result


def run_handler(run: Run, execution: Execution, handler: Handler, around: Surroundings, *last_names: str) -> Any:
    try:
        names = [to_text(handler.selector(around))] if handler.selector else handler.names
    except Exception as error:
        raise Thrown(execution, error) from None
    name, function = find(run, execution, [*names, *last_names] or [execution.element.id])
    ctx = around.context(name)
    if handler.fields:
        ctx.fields = Fields(handler.fields, around)
    return invoke(run, function, ctx)


def run_expression(execution: Execution, expression: Expression, around: Surroundings, keep: bool) -> Any:
    try:
        return expression(around) if keep else run_for_effect(expression, around)
    except Exception as error:
        raise Thrown(execution, error) from None


def needs_handler(run: Run, evaluation: Evaluation) -> bool:
    """Whether this is a script that nothing here can run, so that a handler must stand in for it."""
    language = evaluation.language
    known = not language or language in BUILT_IN_LANGUAGES or language in run.step.settings.registry.languages
    return not known or isinstance(evaluation.expression, ExternalScript)


def listening(listeners: Iterable[Listener], event: str) -> tuple[Listener, ...]:
    return tuple(listener for listener in listeners if listener.event in (event, None))


def tell(
    run: Run,
    execution: Execution,
    listeners: Iterable[Listener],
    event: str,
    task: TaskData | None = None,
    flow: str | None = None,
) -> None:
    around = Surroundings(run, execution, event, task, flow)
    for listener in listeners:
        action = listener.action
        if isinstance(action, Evaluation) and not needs_handler(run, action):
            run_expression(execution, action.expression, around, keep=False)
            continue
        handler = action if isinstance(action, Handler) else Handler(names=(f"{flow or execution.element.id}:{event}",))
        if (result := run_handler(run, execution, handler, around)) is not None:
            write(run, execution, checked(as_variables(result), run.step.settings.limits))


def as_variables(result: Any) -> Mapping[str, Any] | None:
    """The variables in what a handler returned: a mapping, a pydantic model or a dataclass."""
    if isinstance(result, Mapping):
        return result
    if hasattr(type(result), "__pydantic_serializer__"):
        return dict(result.model_dump())
    if dataclasses.is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return None
