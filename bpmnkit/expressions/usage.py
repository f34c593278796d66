"""What an expression reads, writes and tests, found without running it."""

from typing import Any

from msgspec import Struct, field

from bpmnkit.expressions import methods, roots, tree
from bpmnkit.expressions.forms import trees_of
from bpmnkit.expressions.tree import Node
from bpmnkit.model.expression import Expression

Path = tuple[str | int, ...]

_SCOPES = ("execution", "task", "connector")
_BUILT_IN = (*_SCOPES, "authenticatedUserId")
_READERS = ("getVariable", "getVariableLocal", "hasVariable", "hasVariableLocal")
_WRITERS = ("setVariable", "setVariableLocal")
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_TEXT_TESTS = ("equals", "equalsIgnoreCase", "contentEquals", "compareTo", "startsWith", "endsWith", "contains")
_UNWRAPPERS = ("value", "stringValue", "numberValue", "boolValue", "booleanValue", "intValue", "toString", "trim")


class Usage(Struct, kw_only=True):
    """A path is a variable's name followed by keys, such as `("order", "total")`."""

    reads: set[str] = field(default_factory=set)
    """Variables that are read. A name in `objects` is here only if the method is one that data has."""
    writes: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)
    """Names whose methods are called, or that are called themselves: likely exposed objects."""
    compared: dict[Path, list[Any]] = field(default_factory=dict)
    """The literals that each path is compared with."""
    booleans: set[Path] = field(default_factory=set)
    """Paths that are used as true or false. One that is the whole expression counts, as it does in a condition."""
    emptiness: set[Path] = field(default_factory=set)
    opaque: bool = False
    """There is a script, or a variable whose name is computed, so the rest is incomplete."""
    volatile: bool = False
    """It asks for the time or the user, so its value can change while no variable does."""


def inspect(expression: Expression) -> Usage:
    survey = _Survey()
    for node in trees_of([expression]):
        if node is None:
            survey.usage.opaque = True
        else:
            survey.mark(survey.usage.booleans, node)
            survey.visit(node)
    return survey.usage


class _Survey:
    def __init__(self) -> None:
        self.usage = Usage()

    def visit(self, node: Node) -> None:
        self.note_names(node)
        self.note_tests(node)
        called = node.base if isinstance(node, tree.Call) and not methods.is_known(node.method) else None
        for child in node.children():
            if not (child is called and isinstance(child, tree.Name)):
                self.visit(child)

    def note_names(self, node: Node) -> None:
        match node:
            case tree.Name(name) if name not in _BUILT_IN:
                self.usage.reads.add(name)
            case tree.Variable(name):
                self.usage.reads.add(name)
            case tree.Call(base, method, arguments) if _is_scope(base) and "Variable" in method:
                self.note_access(method, arguments)
            case tree.Property(base, tree.Literal("variables")) if _is_scope(base):
                self.usage.opaque = True
            case tree.Call(tree.Name(name)) if name not in _BUILT_IN:
                self.usage.objects.add(name)
            case tree.Function("now" | "dateTime" | "currentUser") | tree.Name("authenticatedUserId"):
                self.usage.volatile = True
            case tree.Function(name) if not roots.is_built_in_function(name):
                self.usage.objects.add(name)

    def note_access(self, method: str, arguments: tuple[Node, ...]) -> None:
        match arguments:
            case [tree.Literal(str(name)), *_]:
                if method in _READERS or method in _WRITERS:
                    (self.usage.reads if method in _READERS else self.usage.writes).add(name)
            case _:
                self.usage.opaque = True

    def note_tests(self, node: Node) -> None:
        match node:
            case tree.Binary(operator, left, right) if operator in _COMPARISONS:
                self.compare(left, right)
            case tree.Call(left, method, [right]) if method in _TEXT_TESTS:
                self.compare(left, right)
            case tree.Unary("empty", operand) | tree.Call(operand, "isEmpty" | "isBlank" | "size" | "length"):
                self.mark(self.usage.emptiness, operand)
            case tree.Unary("!", operand) | tree.Choice(operand):
                self.mark(self.usage.booleans, operand)
            case tree.Logical(_, operands):
                for operand in operands:
                    self.mark(self.usage.booleans, operand)

    def compare(self, left: Node, right: Node) -> None:
        for subject, other in ((left, right), (right, left)):
            if (path := _path(subject)) and (literal := _literal(other)):
                known = self.usage.compared.setdefault(path, [])
                if not any(type(value) is type(literal.value) and value == literal.value for value in known):
                    known.append(literal.value)

    @staticmethod
    def mark(paths: set[Path], node: Node) -> None:
        if path := _path(node):
            paths.add(path)


def _is_scope(node: Node) -> bool:
    match node:
        case tree.Name(name):
            return name in _SCOPES
        case tree.Property(base, tree.Literal("execution" | "processInstance")):
            return _is_scope(base)
        case tree.Call(base, "getExecution" | "getProcessInstance"):
            return _is_scope(base)
    return False


def _literal(node: Node) -> tree.Literal | None:
    match node:
        case tree.Unary("-", tree.Literal(int(number) | float(number))):
            return tree.Literal(-number)
    return node if isinstance(node, tree.Literal) else None


def _path(node: Node) -> Path | None:
    match node:
        case tree.Name(name) if name not in _BUILT_IN:
            return (name,)
        case tree.Variable(name):
            return (name,)
        case tree.Call(base, "getVariable" | "getVariableLocal", [tree.Literal(name)]) if _is_scope(base):
            return (name,)
        case tree.Property(base, tree.Literal(key)) | tree.Call(base, "get" | "prop", [tree.Literal(key)]):
            return (*start, key) if (start := _path(base)) else None
        case tree.Function("S" | "JSON", [base]):
            return _path(base)
        case tree.Call(base, method, []) if method in _UNWRAPPERS:
            return _path(base)
    return None
