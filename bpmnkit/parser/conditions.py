"""Conditions, on sequence flows, conditional events and loops."""

from bpmnkit.expressions import BUILT_IN_LANGUAGES
from bpmnkit.model import MISSING, Expression
from bpmnkit.parser.mappings import REGISTER_LANGUAGE
from bpmnkit.parser.node import Node
from bpmnkit.parser.reader import Reader


def condition(node: Node | None, reader: Reader) -> Expression | None:
    """In a draft, a condition that cannot be evaluated counts as none."""
    if node is None:
        return None
    language, resource = (node.get("language") or "").lower(), node.get("camunda:resource")
    if not node.text and not resource:
        return None
    if resource or (language and not _is_expression(node.text, language)):
        script = reader.script(node, language, node.text, resource, REGISTER_LANGUAGE)
        usable = not resource and language in BUILT_IN_LANGUAGES and script.constant is MISSING
    else:
        script = reader.expression(node, node.text)
        usable = _evaluates(script, node, reader)
    return script if usable or not reader.draft else None


def _is_expression(text: str, language: str) -> bool:
    # Some modelers stamp every condition with a URI, such as XPath's, whatever is written in it.
    return language == "juel" or ("/" in language and text.startswith(("${", "#{", "{{")))


def _evaluates(expression: Expression, node: Node, reader: Reader) -> bool:
    if expression.constant is not MISSING:
        example = "{{variables.amount > 100}}" if reader.templates else "${amount > 100}"
        # Camunda deploys such a condition, and fails when it gets there.
        tell = reader.unfinished if reader.templates else reader.warn
        tell(node, f"the condition '{node.text}' is plain text", f"write an expression, such as {example}")
    return expression.constant is MISSING
