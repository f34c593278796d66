"""Where tokens cannot get to, and where they cannot get on from."""

import re
from collections.abc import Callable, Iterable, Iterator

from bpmnkit.errors import Problem
from bpmnkit.expressions.usage import Path
from bpmnkit.model import Element, Expression, Process
from bpmnkit.workbench import conditions, routes
from bpmnkit.workbench.check.findings import warning
from bpmnkit.workbench.names import title
from bpmnkit.workbench.project import File, callers
from bpmnkit.workbench.wording import shown

_NEGATION = re.compile(r"\bnot\b|[=!]=\s*(?:true|false)\b|[!=\s()$#{};]|\b(?:eq|ne|return)\b")


def check(process: Process, around: Callable[[Process], Iterable[File]]) -> Iterator[Problem]:
    reached = set(routes.spread(process, [process.id], lambda each: [*routes.onward(each), *routes.inward(each)]))
    yield from _unreachable(process, reached)
    for element in process.elements.values():
        if element.id in reached:
            yield from _gap(process, element)
            if routes.stops_short(process, element):
                yield warning(process, element, "the path stops here, short of an end event", "draw a flow out of it")
    if escaping := [(element, code) for element, code in routes.uncaught(process) if element.id in reached]:
        yield from _uncaught(process, escaping, callers(process, around(process)))


def _unreachable(process: Process, reached: set[str]) -> Iterator[Problem]:
    """One warning for each part that is cut off, at its first element."""
    cut_off = [element for element in process.elements.values() if element.id not in reached]
    told = set(reached)
    for element in sorted(
        cut_off, key=lambda each: (each.parent not in reached, bool(each.incoming or each.attached_to))
    ):
        if element.id not in told:
            part = routes.spread(
                process, [element.id], lambda each: {*routes.onward(each), *routes.inward(each)} - told
            )
            told.update(part)
            rest = f", or the {len(part) - 1} after it" * (len(part) > 1)
            fix = (
                "connect it to a compensation event" if element.for_compensation else "draw a flow to it, or remove it"
            )
            yield warning(process, element, f"no path leads to this element{rest}", fix)


def _gap(process: Process, element: Element) -> Iterator[Problem]:
    """A split with no default is fine where its conditions leave nothing out."""
    tests = conditions.deciding(element)
    if not tests or len(tests) < len(element.outgoing) or _are_opposites(tests):
        return
    what = "the split has no default flow" if len(tests) > 1 else "its only flow has a condition"
    fix = "mark a flow as the default" if len(tests) > 1 else "remove the condition, or add a default flow"
    told = False
    for values in conditions.combinations(conditions.candidates(tests) | _choices(process, tests)):
        outcomes = conditions.outcomes(tests, values)
        told = told or True in outcomes
        if all(outcome is False for outcome in outcomes):
            example = " and ".join(f"{'.'.join(map(str, path))} {_shown(value)}" for path, value in values.items())
            yield warning(
                process, element, f"{what}, so the process fails here" + f" when {example}" * bool(values), fix
            )
            return
    if not told:
        yield warning(process, element, f"{what}, so the process fails here if no condition holds", fix)


def _shown(value: object) -> str:
    return "has any other value" if value == "other" else f"is {shown(value)}"


def _choices(process: Process, tests: list[Expression]) -> dict[Path, list[str]]:
    """A form's list of choices leaves no other values."""
    tested = conditions.candidates(tests)
    fields = (field for element in process.elements.values() if element.form for field in element.form.fields)
    return {(field.id,): list(field.choices) for field in fields if field.choices and (field.id,) in tested}


def _are_opposites(tests: list[Expression]) -> bool:
    """Two conditions that differ only in a negation, which tells even for those that cannot be evaluated."""
    texts = {"".join(test.text.split()): _NEGATION.sub("", test.text) for test in tests}
    return len(set(texts.values())) < len(texts)


def _uncaught(
    process: Process, escaping: list[tuple[Element, str]], calls: list[tuple[Process, Element]]
) -> Iterator[Problem]:
    for element, code in escaping:
        if not calls:
            fix = "catch it with an error event, unless a process that calls this one does"
            yield warning(process, element, f"nothing catches the error '{code}', so the step fails", fix)
        elif not any(routes.is_caught(caller, call, code) for caller, call in calls):
            caller, call = calls[0]
            cause = f"nothing catches the error '{code}', here or where {caller.id} calls this process"
            yield warning(process, element, cause, f"add an error boundary event to '{title(call)}'")
