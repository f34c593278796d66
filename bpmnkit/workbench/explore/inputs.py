"""Which variables are worth giving at each place where the outside world has a say, and with which values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from bpmnkit.expressions import ExpressionError, compile_juel, inspect
from bpmnkit.expressions.usage import Path
from bpmnkit.model import (
    Conditional,
    Connector,
    Element,
    Evaluation,
    Expression,
    External,
    Flow,
    FormField,
    Handler,
    Kind,
    Message,
    Parameter,
    Process,
    Signal,
)
from bpmnkit.workbench import conditions, routes
from bpmnkit.workbench.casting import Substitute
from bpmnkit.workbench.conditions import Values
from bpmnkit.workbench.parts import expressions, language_of, with_root
from bpmnkit.workbench.typical import CONDITIONS
from bpmnkit.workbench.variables import Variables, asked, outputs, reads

Decision = tuple[Expression, ...]  # conditions that are tested together

MOST_OPTIONS = 40
_LONE_PATH = re.compile(r"\s*(?:[$#]\{|\{\{)[^{}<>=&|?!]*\}\}?\s*")
_RESULT = re.compile(r"\s*\{\{\s*result\.([\w.]+)\s*\}\}\s*")


class Option(NamedTuple):
    variables: dict[str, Any]
    overrules: bool = False  # it sets a variable that the model works out by itself


class Inputs:
    """Of a process that has its stand-ins."""

    def __init__(self, process: Process) -> None:
        self.process, self.variables = process, Variables(process)
        self.sources: dict[str, list[Path]] = defaultdict(list)
        """For a variable that a mapping merely copies, where from."""
        self.fields = {field.id: field for each in process.elements.values() if each.form for field in each.form.fields}
        self._decisions = {element.id: list(self._decisions_of(element)) for element in with_root(process)}
        self._solved: dict[tuple[Decision, ...], list[Values]] = {}
        self._groups: dict[str, list[list[Option]]] = {}

    def is_owned(self, name: str) -> bool:
        """Whether the model itself gives the variable its value, as opposed to passing it on or counting it up."""
        return any(name in asked(each) or name not in reads(each) for each in self.variables.writers.get(name, ()))

    def groups(self, element: Element) -> list[list[Option]]:
        """For when this element ends: for each group of conditions that share variables, the ways to decide them."""
        if element.id not in self._groups:
            element = routes.find(self.process, element.id)
            near = [decision for id in self._frontier(element) for decision in self._decisions[id]]
            own = {*asked(element), *(parameter.name for parameter in outputs(element))}
            later = (
                (each for id in routes.downstream(self.process, element) for each in self._decisions[id]) if own else ()
            )
            decisions = list(dict.fromkeys([*near, *(decision for decision in later if own & _names([decision]))]))
            options = (self._options(element, group, own | _names(near)) for group in _grouped(decisions))
            self._groups[element.id] = [each for each in options if any(option.variables for option in each)]
        return self._groups[element.id]

    def _decisions_of(self, element: Element) -> Iterator[Decision]:
        if tests := tuple(filter(None, map(_readable, conditions.deciding(element)))):
            yield tests
        for expression, holder, field in expressions(element):
            if isinstance(holder, Parameter) and (source := _source(expression)):
                self.sources[holder.name].append(source)
            elif field == "collection" and holder.element_variable:
                self.sources[holder.element_variable] += [(*path, 0) for path in inspect(expression).booleans]
            elif not isinstance(holder, Flow) and (test := _readable(expression)):
                computes = isinstance(holder, Parameter | Evaluation) and inspect(test).compared
                yield from [(test,)] * bool(field in CONDITIONS or computes)

    def _frontier(self, start: Element) -> list[str]:
        """What a token passes from here until someone else has a say."""

        def following(element: Element) -> list[str]:
            inner = [self.process.elements[id] for id in routes.inward(element)]
            if element is not start and _has_a_say(element):
                return [each.id for each in inner if not _has_a_say(each)]
            return [*routes.after(self.process, element), *(each.id for each in inner)]

        passed = map(self.process.elements.get, routes.spread(self.process, [start.id], following))
        return [each.id for each in passed if each and (each is start or not _has_a_say(each) or each.loop)]

    def _options(self, element: Element, group: tuple[Decision, ...], allowed: set[str]) -> list[Option]:
        """First those that leave the model's own variables alone."""
        if group not in self._solved:
            self._solved[group] = _solve(group, self._domains(group))
        options: list[Option] = []
        for overrules in (False, True):
            for values in self._solved[group]:
                wanted = {path: value for path, value in values.items() if path[0] in allowed}
                given = {to: value for path, value in wanted.items() for to in self._targets(element, path, overrules)}
                variables = conditions.as_variables(given)
                if repr(variables) not in (repr(option.variables) for option in options):
                    options.append(Option(variables, overrules))
        return options

    def _targets(self, element: Element, path: Path, overrule: bool, seen: tuple[Path, ...] = ()) -> list[Path]:
        """What this element must set for the path to get a value."""
        name = str(path[0])
        if name in asked(element):
            return [path]
        copied = [(*source, *path[1:]) for source in self.sources.get(name, ()) if source[0] != name]
        if len(seen) < 4:
            copied = [to for source in copied for to in self._targets(element, source, False, (*seen, path))]
        overrule = overrule and all(parameter.name != name for parameter in outputs(element))
        return copied + [path] * (overrule or not (self.is_owned(name) or self.variables.meant(name)))

    def _domains(self, group: tuple[Decision, ...]) -> dict[Path, list[Any]]:
        domains = conditions.candidates(test for decision in group for test in decision)
        return {path: _allowed(self.fields.get(str(path[0])), values) for path, values in domains.items()}


def _allowed(field: FormField | None, values: list[Any]) -> list[Any]:
    if field is None:
        return values
    if field.choices or field.type == "boolean":
        return [True, False] if field.type == "boolean" else list(field.choices)
    if field.type == "string":
        return [
            str(value).lower() if isinstance(value, int | float) else value for value in values if value != ["item"]
        ]
    return values


def _has_a_say(element: Element) -> bool:
    if element.kind in (Kind.USER_TASK, Kind.RECEIVE_TASK) or isinstance(
        element.implementation, Handler | Connector | External
    ):
        return True
    if isinstance(element.implementation, Evaluation):
        return isinstance(element.implementation.expression, Substitute)
    catches = element.kind in (Kind.START_EVENT, Kind.CATCH_EVENT, Kind.BOUNDARY_EVENT)
    return catches and isinstance(element.event, Message | Signal | Conditional)


def _readable(expression: Expression) -> Expression | None:
    """A one-line script is often an expression too, and then tells which values to try."""
    if isinstance(expression, Substitute):
        return None
    if not conditions.is_script(expression):
        return expression
    with suppress(ExpressionError):
        text = re.sub(r"^\s*return\b|;\s*$|(?<=[=!]=)=", "", expression.text)
        return compile_juel(f"${{{text}}}") if language_of(expression) else None
    return None


def _source(expression: Expression) -> Path | None:
    if result := _RESULT.fullmatch(expression.text):
        return tuple(result[1].split("."))
    paths = inspect(expression).booleans
    return next(iter(paths)) if len(paths) == 1 and _LONE_PATH.fullmatch(expression.text) else None


def _names(decisions: Iterable[Decision]) -> set[str]:
    return {name for decision in decisions for test in decision for name in inspect(test).reads}


def _grouped(decisions: list[Decision]) -> list[tuple[Decision, ...]]:
    groups: list[tuple[set[str], list[Decision]]] = []
    for decision in decisions:
        names, members = _names([decision]), [decision]
        for group in [group for group in groups if group[0] & names]:
            groups.remove(group)
            names, members = names | group[0], group[1] + members
        groups.append((names, members))
    return [tuple(members) for _, members in groups]


def _solve(group: tuple[Decision, ...], domains: dict[Path, list[Any]]) -> list[Values]:
    """One set of values for each way in which the decisions can come out. Those with a new outcome come first."""
    tried = [
        ([tuple(conditions.outcomes(each, values)) for each in group], values)
        for values in conditions.combinations(domains)
    ]
    least = min((sum(outcome.count(None) for outcome in outcomes) for outcomes, _ in tried), default=0)
    distinct: dict[object, tuple[bool, Values]] = {}
    seen: set[object] = set()
    for outcomes, values in tried:
        if sum(outcome.count(None) for outcome in outcomes) == least:
            # Where the outcome cannot be told, other values may still make a difference.
            key = repr(values) if least else tuple(outcomes)
            distinct.setdefault(key, (seen.issuperset(enumerate(outcomes)), values))
            seen.update(enumerate(outcomes))
    return [values for _, values in sorted(distinct.values(), key=lambda each: each[0])[:MOST_OPTIONS]]
