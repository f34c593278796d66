"""Which handlers a test means by a name."""

import re
from collections.abc import Iterator

from bpmnkit import Engine, InvalidInput
from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Connector, Element, Evaluation, External, Handler
from bpmnkit.workbench.names import Names, title
from bpmnkit.workbench.parts import is_foreign, parts, with_root

_SCRIPT_LISTENER = re.compile(r"\S+:[a-z]+")  # as in `approve:create`


def handlers_meant(engine: Engine, name: str) -> list[str]:
    """The name of a handler or a topic stands for itself, and an element's for what that element runs."""
    processes = [engine.definitions.graph(definition.id) for definition in engine.definitions.list()]
    code = [part.value for process in processes for element in with_root(process) for part in parts(element)]
    known, elements = {each for value in code for each in _names(value)}, Names(processes)
    if name in known:
        return [name]
    if elements.knows(name):
        return _run_by(elements.elements[elements.resolve(name)])
    if _SCRIPT_LISTENER.fullmatch(name) or any(_is_computed(value) for value in code):
        return [name]
    close = suggestion(name, [*known, *map(title, elements.elements.values())])
    raise InvalidInput(f"no deployed model has a handler, topic or element '{name}'{close}")


def _run_by(element: Element) -> list[str]:
    work = element.implementation
    if work is None or (isinstance(work, Evaluation) and not is_foreign(work.expression)):
        raise InvalidInput(f"'{title(element)}' runs no handler, so nothing can stand in for it")
    return [*_names(work), element.id]


def _names(value: object) -> Iterator[str]:
    match value:
        case Handler(names=names):
            yield from names
        case Connector(name=name):
            yield name
        case External(topic=topic) if isinstance(topic.constant, str):
            yield topic.constant


def _is_computed(value: object) -> bool:
    return (isinstance(value, Handler) and bool(value.selector)) or (
        isinstance(value, External) and not isinstance(value.topic.constant, str)
    )
