"""Turns a tree into nested closures, so that evaluating it looks nothing up."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from bpmnkit.expressions import methods, roots, tree
from bpmnkit.expressions.coercion import join, to_bool, to_int, to_json, to_text
from bpmnkit.expressions.execution import Execution, Instance, Task, get_variable
from bpmnkit.expressions.methods import spin
from bpmnkit.expressions.operators import BINARY, UNARY
from bpmnkit.expressions.roots import Evaluator
from bpmnkit.expressions.tree import Node
from bpmnkit.model.expression import MISSING, Environment

# A value, and how to put a changed copy of it back where it came from.
Reference = tuple[Any, Callable[[Any], None]]
Locator = Callable[[Environment], Reference]


class Compiler:
    def __init__(self, template: bool) -> None:
        self.template = template
        self.read = methods.read_or_null if template else methods.read

    def compile(self, node: Node) -> Evaluator:
        match node:
            case tree.Literal(value):
                return lambda environment: value
            case tree.Context(name):
                return roots.CONTEXTS[name]
            case tree.Name(name):
                return roots.root(name, self.template)
            case tree.Variable(name) | tree.Call(tree.Name("execution"), "getVariable", [tree.Literal(name)]):
                return lambda environment: get_variable(environment, name)
            case tree.Property(base, key):
                return _combine(self.read, self.compile(base), key, self.compile(key))
            case tree.Binary(operator, left, right):
                return _combine(BINARY[operator], self.compile(left), right, self.compile(right))
            case tree.Unary(operator, operand):
                return _then(self.compile(operand), UNARY[operator])
            case tree.Logical(operator, operands):
                return _logical(operator == "||", [self.compile(operand) for operand in operands])
            case tree.Choice():
                return _choice(*map(self.compile, node.children()))
            case tree.Function(name, arguments):
                return _function(roots.function(name, len(arguments)), list(map(self.compile, arguments)))
            case tree.Call():
                return self.call(node)
        return _concatenation([self.text(part) for part in node.children()])

    def text(self, node: Node) -> Evaluator:
        return _then(self.compile(node), to_json if _is_json(node) else to_text)

    def call(self, node: tree.Call) -> Evaluator:
        if node.method == "toString" and not node.arguments and _is_json(node.base):
            return self.text(node.base)
        if methods.may_change(node.method, len(node.arguments)):
            return _then(self.locate(node), lambda reference: reference[0])
        base, name, arguments = self.compile(node.base), node.method, list(map(self.compile, node.arguments))
        return lambda environment: methods.call(base(environment), name, [each(environment) for each in arguments])

    def locate(self, node: Node) -> Locator:
        """Like `compile`, for a value that a method is about to change."""
        match node:
            case tree.Name(name) | tree.Variable(name):
                return _variable(name, self.compile(node))
            case tree.Property(base, key):
                return _part(self.locate(base), self.compile(key), self.read)
            case tree.Call(base, method, arguments):
                return _result(self.locate(base), method, list(map(self.compile, arguments)))
            case tree.Function("S" | "JSON", [source]):
                return _then(self.locate(source), _parsed)
            case tree.Choice(condition, then, otherwise):
                return _choice(self.compile(condition), self.locate(then), self.locate(otherwise))
        return _then(self.compile(node), _temporary)


def _is_json(node: Node) -> bool:
    match node:
        case tree.Function(name) | tree.Call(method=name):
            return name in spin.GIVES_NODE
    return False


def _then(inner: Evaluator, outer: Callable[[Any], Any]) -> Evaluator:
    return lambda environment: outer(inner(environment))


def _combine(apply: Callable[[Any, Any], Any], left: Evaluator, right_node: Node, right: Evaluator) -> Evaluator:
    if isinstance(right_node, tree.Literal):
        value = right_node.value
        return lambda environment: apply(left(environment), value)
    return lambda environment: apply(left(environment), right(environment))


def _logical(decisive: bool, operands: list[Evaluator]) -> Evaluator:
    def evaluate(environment: Environment) -> bool:
        for operand in operands:
            if to_bool(operand(environment)) is decisive:
                return decisive
        return not decisive

    return evaluate


def _choice(condition: Evaluator, then: Evaluator, otherwise: Evaluator) -> Evaluator:
    return lambda environment: (then if to_bool(condition(environment)) else otherwise)(environment)


def _function(function: Callable[..., Any], arguments: list[Evaluator]) -> Evaluator:
    return lambda environment: function(environment, *[each(environment) for each in arguments])


def _concatenation(parts: list[Evaluator]) -> Evaluator:
    return lambda environment: join([part(environment) for part in parts])


def _temporary(value: Any) -> Reference:
    return value, lambda changed: None


def _parsed(source: Reference) -> Reference:
    return source if isinstance(source[0], list | dict) else _temporary(spin.parse(source[0]))


def _variable(name: str, evaluate: Evaluator) -> Locator:
    def locate(environment: Environment) -> Reference:
        value = evaluate(environment)
        if not isinstance(value, list | dict) or environment.get(name) is MISSING:
            return _temporary(value)
        return value, lambda changed: environment.set(name, changed)

    return locate


def _part(whole: Locator, key: Evaluator, read: Callable[[Any, Any], Any]) -> Locator:
    def locate(environment: Environment) -> Reference:
        parent, index = whole(environment), key(environment)
        return _within(parent, index, read(parent[0], index))

    return locate


def _within(parent: Reference, key: Any, value: Any) -> Reference:
    container, store = parent

    def replace(changed: Any) -> None:
        copy = container.copy()
        copy[to_int(key) if isinstance(copy, list) else to_text(key)] = changed
        store(copy)

    return (value, replace) if isinstance(container, list | dict) else _temporary(value)


def _result(receiver: Locator, name: str, arguments: list[Evaluator]) -> Locator:
    changes = methods.may_change(name, len(arguments))

    def locate(environment: Environment) -> Reference:
        parent, values = receiver(environment), [each(environment) for each in arguments]
        base, store = parent
        if changes and (change := methods.changer(base, name)):
            result = methods.apply(change, copy := base.copy(), name, values)
            store(copy)
            return (copy, store) if result is copy else _temporary(result)
        result = methods.call(base, name, values)
        if isinstance(base, Execution | Instance | Task) and name in ("getVariable", "getVariableLocal"):
            return result, lambda changed: base.call(f"s{name[1:]}", [values[0], changed])
        if name == "jsonPath" and isinstance(base, list | dict):
            return reduce(lambda at, key: _within(at, key, at[0][key]), spin.path_keys(*values), parent)
        return _source(parent, result, values)

    return locate


def _source(parent: Reference, result: Any, arguments: list[Any]) -> Reference:
    """Where in its receiver a getter found a list or a map."""
    container = parent[0]
    if result is container:
        return parent
    if isinstance(result, list | dict) and isinstance(container, list | dict):
        entries = enumerate(container) if isinstance(container, list) else container.items()
        if keys := [key for key, item in entries if item is result]:
            return _within(parent, arguments[0] if arguments and arguments[0] in keys else keys[0], result)
    return _temporary(result)
