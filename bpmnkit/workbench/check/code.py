"""The code that a model needs: script sandboxes, and the application's handlers and objects."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bpmnkit.errors import Problem
from bpmnkit.expressions.errors import suggestion
from bpmnkit.expressions.scripts import missing_extra
from bpmnkit.model import Connector, Element, Evaluation, Handler, Process
from bpmnkit.workbench.check.findings import warning
from bpmnkit.workbench.parts import Part, expressions, is_foreign, language_of, objects_of, parts, with_root
from bpmnkit.workbench.variables import Variables

if TYPE_CHECKING:
    from bpmnkit import Engine


def check(process: Process, app: "Engine | None") -> Iterator[Problem]:
    for element in with_root(process):
        yield from _sandboxes(process, element)
    if app and process.executable:
        variables = Variables(process)
        for element in with_root(process):
            yield from _handlers(process, element, app)
            yield from _objects(process, element, {*app.registered.exposed, *variables.writers, *variables.local})


def is_served(problem: Problem, app: "Engine") -> bool:
    """Whether a warning asks for a handler or a script language that the application has."""
    handlers = re.findall("'(.*?)'", problem.fix) if problem.fix and "register a handler" in problem.fix else []
    languages = re.findall("script language '(.*?)'", problem.cause)
    served = any(name in app.registered.handlers for name in handlers)
    return problem.severity == "warning" and (served or any(name in app.registered.languages for name in languages))


def _sandboxes(process: Process, element: Element) -> Iterator[Problem]:
    for expression, _, _ in expressions(element):
        if (language := language_of(expression)) and (extra := missing_extra(language)):
            cause = f"the script language '{language}' is not installed"
            yield warning(process, element, cause, f"pip install 'bpmnkit[{extra}]'")


def _handlers(process: Process, element: Element, app: "Engine") -> Iterator[Problem]:
    known = app.registered.handlers
    for part in () if app.registered.fallback else parts(element):
        if (names := _names(part, element, app)) and not any(name in known for name in names):
            cause = f"the application has no handler '{names[0]}'{suggestion(names[0], known)}"
            fix = (
                'call engine.allow_http("host")'
                if names[0] == "http-connector"
                else f'add @engine.handler("{names[0]}")'
            )
            yield warning(process, element, cause, fix, "error")


def _names(part: Part, element: Element, app: "Engine") -> list[str]:
    """The names under which the engine looks for a handler."""
    own = [element.id] if part.holder is element else []
    match part.value:
        case Handler(selector=None, names=names):
            return [*names, *own]
        case Connector(name=name):
            return [name, *own]
        case Evaluation(expression=script) if is_foreign(script):
            return [] if language_of(script) in app.registered.languages else own
    return []


def _objects(process: Process, element: Element, known: set[str]) -> Iterator[Problem]:
    """Only a warning, since the name may be that of a variable which holds data."""
    used = {name for part in expressions(element) if not language_of(part.value) for name in objects_of(part.value)}
    for name in sorted(used - known):
        yield warning(process, element, f"the application exposes no '{name}'", f'add engine.expose("{name}", ...)')
