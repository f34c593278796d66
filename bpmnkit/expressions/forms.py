"""The kinds of `Expression` that a model can hold, scripts apart."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from bpmnkit.expressions import syntax, tree
from bpmnkit.expressions.coercion import to_text
from bpmnkit.expressions.compiler import Compiler
from bpmnkit.expressions.errors import ExpressionError, UnknownVariable
from bpmnkit.expressions.roots import Evaluator
from bpmnkit.expressions.values import Handle, data
from bpmnkit.model.expression import MISSING, Environment, Expression

_HANDLER = re.compile(r"\s*[$#]\{\s*([^\W\d][\w$]*)\s*\}\s*")


class Compiled:
    """An expression whose `trees` say what it reads and writes. Those of a script are unknown: `None`."""

    __slots__ = ("constant", "evaluate", "language", "text", "trees")

    def __init__(
        self, text: str, evaluate: Evaluator, trees: tuple[tree.Node | None, ...], constant: Any = MISSING
    ) -> None:
        self.text, self.evaluate, self.trees = text, evaluate, trees
        self.constant = constant
        self.language: str | None = None  # of a script, in lower case

    def __call__(self, environment: Environment, /, *, keep: bool = True) -> Any:
        try:
            value = self.evaluate(environment)
            return data(value) if isinstance(value, Handle) and keep else value
        except ExpressionError as error:
            error.expression = error.expression or self.text
            raise

    def __repr__(self) -> str:
        return f"<expression {self.text!r}>"


def compile_juel(text: str) -> Expression:
    """`${...}`, `#{...}`, text mixed with them, or plain text."""
    return _compile(text, False)


def compile_template(text: str) -> Expression:
    """The same for `{{...}}`. Spaces around a lone expression do not turn its value into text."""
    lone = text.strip().startswith("{{") and text.strip().endswith("}}")
    return _compile(text.strip() if lone else text, True)


@lru_cache(maxsize=4096)
def _compile(text: str, template: bool) -> Compiled:
    try:
        node = syntax.parse(text, template=template)
        evaluate = Compiler(template).compile(node)
    except ExpressionError as error:
        error.expression = text
        raise
    value = node.value if isinstance(node, tree.Literal) and syntax.is_plain(text, template=template) else MISSING
    return Compiled(text, evaluate, (node,), constant=value)


def run_for_effect(expression: Expression, environment: Environment) -> None:
    """Evaluate an expression whose value nobody keeps, so that the method it calls may return anything."""
    if isinstance(expression, Compiled):
        expression(environment, keep=False)
    else:
        expression(environment)


def constant(value: Any) -> Expression:
    return Compiled(to_text(value), lambda environment: value, (tree.Literal(value),), constant=value)


def variable(name: str, optional: bool = False) -> Expression:
    """Reads one variable, whatever its name. If that is unset, an optional one gives `MISSING`."""

    def read(environment: Environment) -> Any:
        value = environment.get(name)
        if value is MISSING and not optional:
            raise UnknownVariable(name, environment.names())
        return value

    return Compiled(name, read, (tree.Variable(name),))


def list_of(items: Iterable[Expression]) -> Expression:
    parts = tuple(items)
    text = f"[{', '.join(part.text for part in parts)}]"
    return Compiled(text, lambda environment: [part(environment) for part in parts], trees_of(parts))


def map_of(pairs: Iterable[tuple[Expression, Expression]]) -> Expression:
    entries = tuple(pairs)

    def build(environment: Environment) -> dict[str, Any]:
        return {to_text(key(environment)): value(environment) for key, value in entries}

    text = "{" + ", ".join(f"{key.text}: {value.text}" for key, value in entries) + "}"
    return Compiled(text, build, trees_of(part for entry in entries for part in entry))


def trees_of(parts: Iterable[Expression]) -> tuple[tree.Node | None, ...]:
    return tuple(node for part in parts for node in (part.trees if isinstance(part, Compiled) else [None]))


def handler_name(text: str) -> str | None:
    """The name in `${name}`, or `None` for any other text."""
    match = _HANDLER.fullmatch(text)
    return match[1] if match else None
