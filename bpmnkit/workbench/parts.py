"""The expressions, handlers and other parts of an element, wherever in it they are."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from bpmnkit.expressions import BUILT_IN_LANGUAGES, ExternalScript, inspect
from bpmnkit.expressions.forms import Compiled
from bpmnkit.expressions.methods import is_known
from bpmnkit.model import MISSING, Element, Expression, Process

Holder = TypeVar("Holder", bound=Struct)

_SCRIPT_GLOBALS = {"execution", "task", "connector", "console"}
_DECLARED = re.compile(r"\b(?:var|let|const|for|import|as)\s+(\w+)|\b(\w+)\s*=(?!=)")
_DATA_METHODS = {"forEach", "map", "filter", "reduce", "find", "some", "every", "includes", "push", "join", "slice"}
_DATA_METHODS |= {"sort", "toFixed", "items", "keys", "append", "upper", "lower", "strip"}


class Part(NamedTuple):
    value: Any
    holder: Any
    field: str


def is_expression(value: object) -> bool:
    return hasattr(value, "constant")


def with_root(process: Process) -> list[Element]:
    return [process.root, *process.elements.values()]


def parts(holder: Struct) -> Iterator[Part]:
    """Outermost first. A flow is a part of the element that it leaves."""
    for field, content in _fields(holder):
        for value in content if isinstance(content, tuple) else [content]:
            if is_expression(value):
                yield Part(value, holder, field)
            elif isinstance(value, Struct):
                yield Part(value, holder, field)
                yield from parts(value)


def expressions(holder: Struct) -> list[Part]:
    """Those that are more than plain text."""
    return [part for part in parts(holder) if is_expression(part.value) and part.value.constant is MISSING]


def rewrite(holder: Holder, change: Callable[[Part], Any]) -> Holder:
    """A copy in which each part, outermost first, is what `change` makes of it."""

    def changed(value: Any, field: str) -> Any:
        if isinstance(value, tuple):
            return tuple(changed(item, field) for item in value)
        if is_expression(value) or isinstance(value, Struct):
            value = change(Part(value, holder, field))
        return rewrite(value, change) if isinstance(value, Struct) and not is_expression(value) else value

    return replace(holder, **{field: changed(content, field) for field, content in _fields(holder)})


def _fields(holder: Struct) -> Iterator[tuple[str, Any]]:
    for field in holder.__struct_fields__:
        if field != "incoming" and (content := getattr(holder, field)):
            yield field, content


def objects_of(expression: Expression) -> set[str]:
    """The names that only the application can provide, judging by the methods called on them."""
    if language_of(expression) not in (None, "juel"):
        return set() if is_foreign(expression) else _objects_in_script(expression.text)
    usage = inspect(expression)
    return usage.objects - usage.reads


def _objects_in_script(source: str) -> set[str]:
    calls = re.findall(r"(?<![\w.$])([a-z]\w*)\.(\w+)\(", source)
    called = {name for name, method in calls if not is_known(method) and method not in _DATA_METHODS}
    return called - _SCRIPT_GLOBALS - {name for pair in _DECLARED.findall(source) for name in pair}


def language_of(expression: Expression) -> str | None:
    return expression.language if isinstance(expression, Compiled) else None


def is_foreign(expression: Expression) -> bool:
    """Whether it is a script that bpmnkit cannot run by itself."""
    return isinstance(expression, ExternalScript) or (language_of(expression) or "juel") not in BUILT_IN_LANGUAGES
