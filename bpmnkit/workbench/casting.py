"""Puts stand-ins into a process: for the code that is not there, and for the decisions that are not modelled yet."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from bpmnkit.expressions import ExpressionError
from bpmnkit.model import (
    MISSING,
    Conditional,
    Connector,
    Element,
    Environment,
    Evaluation,
    Expression,
    External,
    Flow,
    Handler,
    Kind,
    Message,
    Parameter,
    Process,
    Signal,
    Timer,
    UserTask,
)
from bpmnkit.workbench import routes
from bpmnkit.workbench.names import is_named, title
from bpmnkit.workbench.parts import Part, is_expression, is_foreign, objects_of, parts, rewrite
from bpmnkit.workbench.project import File
from bpmnkit.workbench.scenarios.format import Answer
from bpmnkit.workbench.stand_ins import Question, StandIns, act
from bpmnkit.workbench.typical import typical

if TYPE_CHECKING:
    from bpmnkit import Context, Engine

_PREFIX = "stand-in "
_INSTANT = (Kind.TASK, Kind.MANUAL_TASK, Kind.SERVICE_TASK, Kind.SEND_TASK, Kind.SCRIPT_TASK, Kind.BUSINESS_RULE_TASK)


class Substitute(Struct):
    """An expression that is evaluated if it can be, and else answered by a stand-in."""

    original: Expression | None
    objects: Collection[str]  # it can be evaluated if all of these are variables
    otherwise: Callable[[Environment], Any]
    text: str
    constant: Any = MISSING

    def __call__(self, environment: Environment, /) -> Any:
        if self.original and all(environment.get(name) is not MISSING for name in self.objects):
            return self.original(environment)
        return self.otherwise(environment)


class Casting:
    """`everything` gives all of the application's code a stand-in, and else only what `keys` name gets one."""

    def __init__(self, engine: "Engine", everything: bool, keys: Collection[str], real: Callable[[Element], bool]):
        self._engine, self._everything, self._keys, self._is_real_call = engine, everything, keys, real
        self.stand_ins = StandIns({})
        self.held: set[tuple[str, str]] = set()
        """By process and id, the elements that have become tasks, which can wait as their originals would."""

    def cast(self, file: File, process: Process, element: Element) -> Element:
        original, element = element, self._with_implementation(file, process, element)
        open_flows = [flow for flow in element.outgoing if is_open(file, process, element, flow, self._lacks)]
        if open_flows:
            element = _Choice(self, process, original, open_flows).element(element)
        return rewrite(element, partial(self._part, process, original))

    def _with_implementation(self, file: File, process: Process, element: Element) -> Element:
        named = element.id in self._keys or routes.called_id(element) in self._keys
        if element.call and not named and self._is_real_call(element):
            return replace(element, call=replace(element.call, binding="latest", version=None))
        if element.call or _is_sketched_wait(file, process, element):
            self.held.add((process.id, element.id))
            return replace(element, kind=Kind.USER_TASK, user_task=UserTask(), call=None, implementation=None)
        if isinstance(element.implementation, Evaluation | None) and named and element.kind in _INSTANT:
            return replace(element, implementation=Handler())
        return element

    def _part(self, process: Process, element: Element, part: Part) -> Any:
        value = part.value
        if isinstance(value, Handler | Connector | Evaluation):
            return self._code(Question("service", process, element, _name_of(value) or None), part)
        if is_expression(value) and not isinstance(value, Substitute) and self._lacks(value):
            return _substitute(value, partial(self._value, process, element, part))
        return value

    def _code(self, question: Question, part: Part) -> Handler | Connector | Evaluation:
        code: Handler | Connector | Evaluation = part.value
        is_task = part.field == "implementation"
        serve = partial(self._serve, question, is_task)
        if question.name not in self._keys and not (is_task and question.element.id in self._keys):
            if not self._everything or (isinstance(code, Evaluation) and not self._lacks(code.expression)):
                return code
            if isinstance(code, Evaluation) and objects_of(code.expression):  # which may turn out to be variables
                return replace(code, expression=_substitute(code.expression, partial(_as_expression, serve, question)))
        own = f"{_PREFIX}{len(self._engine.registered.handlers)}"
        self._engine.handler(own)(lambda ctx: serve(ctx))
        return replace(code, name=own) if isinstance(code, Connector) else Handler(names=(own,))

    def _serve(self, question: Question, is_task: bool, ctx: "Context") -> Any:
        if not is_task:  # a listener, which does nothing unless it is told to
            return act(self.stand_ins.scripted(question.name) or Answer(), ctx)
        return act(self.stand_ins.answer(question) or Answer(), ctx, question.element.result_variable)

    def _lacks(self, expression: Expression) -> bool:
        is_named = expression.constant is MISSING and expression.text.strip() in self._keys
        return is_named or (self._everything and is_lacking(expression))

    def _value(self, process: Process, element: Element, part: Part, environment: Environment) -> Any:
        """Unless it is told otherwise, a mapping passes on the variable of its own name."""
        name, values = part.value.text.strip(), typical(part)
        if isinstance(part.holder, Parameter) and not self.stand_ins.covers(name):
            value = environment.get(part.holder.name)
            return None if value is MISSING else value
        answer = self.stand_ins.answer(Question("value", process, element, name, values=values))
        return next(iter(values), None) if answer is None or answer.returns is None else answer.returns


class _Choice:
    """Whoever plays picks among an element's open flows, once each time that the first of them is tested."""

    def __init__(self, casting: Casting, process: Process, element: Element, open_flows: list[Flow]) -> None:
        self._casting, self._open = casting, open_flows
        first = element.outgoing.index(open_flows[0])  # the conditions before it have had their turn
        flows = [flow for n, flow in enumerate(element.outgoing) if n >= first or flow.id == element.default_flow]
        self._question = Question("flow", process, element, flows=flows)
        self._taken: Collection[str] = ()

    def element(self, element: Element) -> Element:
        flows = (replace(f, condition=self._condition(f)) if f in self._open else f for f in element.outgoing)
        return replace(element, outgoing=tuple(flows))

    def _condition(self, flow: Flow) -> Substitute:
        pick = partial(self._is_taken, flow)
        objects = {name for each in self._open if each.condition for name in objects_of(each.condition)}
        evaluable = all(each.condition and objects_of(each.condition) for each in self._open)
        return Substitute(flow.condition if evaluable else None, objects, pick, title(flow))

    def _is_taken(self, flow: Flow, environment: Environment) -> bool:
        if flow is self._open[0]:
            answer = self._casting.stand_ins.answer(self._question)
            if answer is None:
                example = flow_label(self._question.process, self._question.element, flow)
                raise ExpressionError(f"nothing says which flow to take; add a stand-in such as `takes: {example}`")
            self._taken = answer.takes or ()
        return flow.id in self._taken


def is_lacking(expression: Expression) -> bool:
    """Whether it needs the application's code."""
    return expression.constant is MISSING and (is_foreign(expression) or bool(objects_of(expression)))


def is_open(file: File, process: Process, element: Element, flow: Flow, lacks: Callable[[Expression], bool]) -> bool:
    """Whether it is left to the player if a flow is taken."""
    if flow.id == element.default_flow or element.kind in (Kind.PARALLEL_GATEWAY, Kind.EVENT_GATEWAY):
        return False
    if flow.condition:
        return lacks(flow.condition) or flow.condition.constant is not MISSING
    sketched = element.kind is Kind.INCLUSIVE_GATEWAY and not process.executable
    doubted = file.draft and any(problem.element == flow.id for problem in file.model.warnings)
    return len(element.outgoing) > 1 and (sketched or doubted)


def flows_named(process: Process, element: Element, text: str) -> list[Flow]:
    """A flow goes by its id or its label, or else by the element that it leads to."""
    named = [flow for flow in element.outgoing if is_named(flow, text)]
    return named or [flow for flow in element.outgoing if is_named(process.elements[flow.target], text)]


def flow_label(process: Process, element: Element, flow: Flow) -> str:
    names = [title(flow)] * bool(flow.name) + [title(process.elements[flow.target])]
    return next((name for name in names if flows_named(process, element, name) == [flow]), flow.id)


def stand_in_names(element: Element) -> set[str]:
    """What a scenario may give a stand-in for, besides the element itself."""
    names = {routes.called_id(element) or ""}
    for value, _, _ in parts(element):
        if isinstance(value, Handler | Connector | Evaluation | External):
            names.add(_name_of(value))
        elif is_expression(value) and value.constant is MISSING:
            names.add(value.text.strip())
    return names - {""}


def can_wait(process: Process, element: Element) -> bool:
    """Whether some event could occur while the element is active."""
    starts = [id for each in element.event_subprocesses for id in process.elements[each].start_events]
    events = (process.elements[id].event for id in (*element.boundary_events, *starts))
    return any(isinstance(event, Timer | Message | Signal | Conditional) for event in events)


def _is_sketched_wait(file: File, process: Process, element: Element) -> bool:
    """In a sketch, a task takes time, or the events on its boundary could never be played."""
    if is_blank(element):
        return file.draft and bool(element.boundary_events) and not element.compensation_handler
    return not process.executable and element.kind in _INSTANT and can_wait(process, element)


def is_blank(element: Element) -> bool:
    """Whether it is a task with nothing to do, or a subprocess with nothing in it."""
    is_empty = element.kind is Kind.SUBPROCESS and all("#" in id for id in element.children)
    return is_empty or element.kind in (Kind.TASK, Kind.MANUAL_TASK)


def _name_of(code: Handler | Connector | Evaluation | External) -> str:
    match code:
        case Handler(names=[name, *_]) | Connector(name=name):
            return name
        case Handler(selector=expression) | Evaluation(expression=expression) | External(topic=expression):
            return expression.text.strip() if expression else ""


def _as_expression(serve: Callable[["Context"], Any], question: Question, environment: Environment) -> Any:
    """What an expression returns is no set of variables, so the stand-in sets them itself."""

    def run(ctx: "Context") -> Any:
        result = serve(ctx)
        return result if question.element.result_variable else ctx.update(result or {})

    return environment.invoke(question.key, run, [environment])


def _substitute(expression: Expression, otherwise: Callable[[Environment], Any]) -> Substitute:
    objects = objects_of(expression)
    return Substitute(expression if objects else None, objects, otherwise, expression.text)
