"""The syntax tree that both dialects share."""

from typing import Any

from msgspec import Struct


class Node(Struct, frozen=True):
    def children(self) -> "list[Node]":
        values = [getattr(self, name) for name in self.__struct_fields__]
        parts = [part for value in values for part in (value if isinstance(value, tuple) else [value])]
        return [part for part in parts if isinstance(part, Node)]


class Literal(Node, frozen=True):
    value: Any


class Context(Node, frozen=True):
    """One of the names that a template starts from, such as `session`."""

    name: str


class Name(Node, frozen=True):
    """A variable, an exposed object, or a built-in such as `execution`."""

    name: str


class Variable(Node, frozen=True):
    """A variable and nothing else, which is null when unset: `variables.name` in a template."""

    name: str


class Property(Node, frozen=True):
    base: Node
    key: Node


class Call(Node, frozen=True):
    base: Node
    method: str
    arguments: tuple[Node, ...]


class Function(Node, frozen=True):
    name: str
    arguments: tuple[Node, ...]


class Unary(Node, frozen=True):
    operator: str
    operand: Node


class Binary(Node, frozen=True):
    operator: str
    left: Node
    right: Node


class Logical(Node, frozen=True):
    """A whole run of `&&` or of `||`, kept flat so that a long one is not deep."""

    operator: str
    operands: tuple[Node, ...]


class Choice(Node, frozen=True):
    condition: Node
    then: Node
    otherwise: Node


class Text(Node, frozen=True):
    """Text mixed with expressions."""

    parts: tuple[Node, ...]
