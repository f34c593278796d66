"""What every part of the compiler shares: the file's declarations, its expression language and its report."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from bpmnkit.expressions import (
    BUILT_IN_LANGUAGES,
    ExpressionError,
    ExternalScript,
    compile_juel,
    compile_script,
    compile_template,
    to_int,
)
from bpmnkit.expressions import constant as constant_expression
from bpmnkit.model import MISSING, Expression
from bpmnkit.parser.node import Node
from bpmnkit.parser.report import Report

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_DECLARATIONS = ("message", "signal", "error", "escalation", "resource")
_DATA = frozenset({"dataObject", "dataObjectReference", "dataStoreReference", "property", "dataInput", "dataOutput"})


class Reader(Report):
    templates = False  # whether expressions are written {{ }} rather than ${ }
    declared: dict[str, dict[str, Node]]

    def declare(self, definitions: Node) -> None:
        """Index what elements refer to by id."""
        self.declared = {tag: _by_id(definitions.all(tag)) for tag in _DECLARATIONS}
        self.declared["eventDefinition"] = _by_id(n for n in definitions.children if n.tag.endswith("EventDefinition"))
        self.declared["data"] = _by_id(node for node in definitions.walk() if node.tag in _DATA)

    def flag(self, node: Node, name: str, default: bool = False) -> bool:
        value = node.get(name)
        if value is None:
            return default
        if value.lower() not in _BOOLEANS:
            self.error(node, f"{name} is '{value}'", "write true or false")
        return _BOOLEANS.get(value.lower(), default)

    def required(self, node: Node, name: str) -> str:
        value = node.get(name)
        if value is None:
            self.unfinished(node, f"{node.tag} has no {name}", f"set {name}")
        return value or ""

    def one_of(self, node: Node, what: str, value: str | None, allowed: Collection[str]) -> bool:
        if value not in allowed:
            cause = f"{what} cannot be '{value}'" if value else f"{what} is missing"
            self.unfinished(node, cause, self.suggest(value, allowed) or f"use one of {', '.join(allowed)}")
        return value in allowed

    def expression(self, node: Node, text: str) -> Expression:
        """Text in the file's expression language. What does not compile is reported, and stands as plain text."""
        value = self.compiled(node, text, compile_template if self.templates else compile_juel)
        if self.templates and text.startswith(("${", "#{")) and value.constant is not MISSING:
            self.warn(node, f"'{text}' is plain text in this file", "write {{variables.name}} to read a variable")
        return value

    def attribute(self, node: Node, name: str) -> Expression | None:
        text = node.get(name)
        return None if text is None else self.expression(node, text)

    def integer(self, node: Node, name: str, minimum: int = -(2**63)) -> Expression | None:
        """An attribute that holds a whole number or an expression."""
        value = self.attribute(node, name)
        if value is not None and value.constant is not MISSING:
            self.whole_number(node, name.rpartition(":")[2], value.text, minimum)
        return value

    def whole_number(self, node: Node, what: str, text: str, minimum: int) -> int | None:
        with suppress(ExpressionError):
            if minimum <= (number := to_int(text)) < 2**63:
                return number
        wanted = f"a whole number of at least {minimum}" if minimum >= 0 else "a whole number"
        self.unfinished(node, f"{what} is '{text}', which is not {wanted}")
        return None

    def script(self, node: Node, language: str, source: str, resource: str | None, fix: str) -> Expression:
        """`fix` says what serves a script that bpmnkit cannot run by itself."""
        if resource:
            self.warn(node, f"the script is in the external resource '{resource}', which is not loaded", fix)
            return ExternalScript(resource)
        if language not in BUILT_IN_LANGUAGES:
            self.warn(node, f"the script language '{language}' is not built in", fix)
        return self.compiled(node, source, lambda text: compile_script(language, text))

    def compiled(self, node: Node, text: str, compile_text: Callable[[str], Expression]) -> Expression:
        try:
            return compile_text(text)
        except ExpressionError as error:
            self.unfinished(node, str(error))
            return constant_expression(text)

    def accepts(self, node: Node, value: Expression, check: Callable[[str], object]) -> bool:
        """Run `check` now on plain text. An expression's value is only known at run time."""
        try:
            if value.constant is not MISSING:
                check(value.text)
        except (ExpressionError, ValueError) as error:
            self.unfinished(node, str(error))
            return False
        return True


def _by_id(nodes: Iterable[Node]) -> dict[str, Node]:
    return {identifier: node for node in nodes if (identifier := node.get("id"))}
