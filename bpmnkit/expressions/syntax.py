"""Turns `${...}` and `{{...}}` text into a tree."""

import re
from collections.abc import Callable

from bpmnkit.expressions import tree
from bpmnkit.expressions.bounds import MAX_DEPTH, MAX_DIGITS, MAX_NESTING, MAX_TOKENS
from bpmnkit.expressions.errors import ExpressionError, shorten
from bpmnkit.expressions.tree import Node

_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<number>(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<name>(?:[^\W\d]|\$)[\w$]*)
      | (?P<string>'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")
      | (?P<symbol>[=!]==?|[<>]=|&&|\|\||.)
      | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_JUEL_OPENING = re.compile(r"\\?[$#]\{")
_TEMPLATE_OPENING = re.compile(r"\\?\{\{")
_ESCAPE = re.compile(r"""\\(['"\\])""")

_LITERALS = {"true": True, "false": False, "null": None}
_CONTEXTS = ("variables", "result", "instance", "session")
_SPELLINGS = {
    "and": "&&",
    "or": "||",
    "not": "!",
    "empty": "empty",
    "div": "/",
    "mod": "%",
    "===": "==",
    "!==": "!=",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "gt": ">",
    "le": "<=",
    "ge": ">=",
}
_LEVELS = (["||"], ["&&"], ["==", "!="], ["<", ">", "<=", ">="], ["+", "-"], ["*", "/", "%"])
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_HINTS = {"=": "compare with ==", "&": "write &&", "|": "write ||", "'": "close the quote", '"': "close the quote"}


def parse(source: str, *, template: bool = False) -> Node:
    """The tree of a whole text: a `Literal` if it is plain, and a `Text` if it mixes both."""
    parts = _Parser(source, template).parts()
    if not all(isinstance(part, str) for part in parts):
        nodes = [tree.Literal(part) if isinstance(part, str) else part for part in parts]
        return _shallow(nodes[0] if len(nodes) == 1 else tree.Text(tuple(nodes)))
    return tree.Literal("".join(map(str, parts)))


def is_plain(source: str, *, template: bool = False) -> bool:
    openings = (_TEMPLATE_OPENING if template else _JUEL_OPENING).finditer(source)
    return all(opening[0].startswith("\\") for opening in openings)


def _shallow(root: Node) -> Node:
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in node.children()]):
            return root
    raise ExpressionError(f"operations are chained deeper than the limit of {MAX_DEPTH}")


class _Parser:
    """Recursive descent with one token of lookahead."""

    def __init__(self, source: str, template: bool) -> None:
        self.source, self.template = source, template
        self.kind = self.word = self.token = ""
        self.start = self.end = self.tokens = self.nesting = 0

    def parts(self) -> list[str | Node]:
        parts: list[str | Node] = []
        openings = _TEMPLATE_OPENING if self.template else _JUEL_OPENING
        while opening := openings.search(self.source, self.end):
            parts.append(self.source[self.end : opening.start()])
            self.end = opening.end()
            parts.append(opening[0][1:] if opening[0].startswith("\\") else self.enclosed())
        return [part for part in (*parts, self.source[self.end :]) if part != ""]

    def enclosed(self) -> Node:
        self.advance()
        node = self.expression()
        closing = "}}" if self.template else "}"
        if not self.source.startswith(closing, self.start):
            raise self.unexpected(f"an operator or '{closing}'")
        self.end = self.start + len(closing)
        return node

    def advance(self) -> str:
        """Move to the next token, and return the one that was passed."""
        passed, match = self.token, _TOKEN.match(self.source, self.end)
        assert match and match.lastgroup
        self.kind, self.word = match.lastgroup, match[match.lastgroup]
        self.start, self.end = match.span(self.kind)
        self.token = _SPELLINGS.get(self.word, self.word)
        self.tokens += 1
        if self.tokens > MAX_TOKENS:
            raise ExpressionError(f"the expression has more than the limit of {MAX_TOKENS:,} tokens")
        return passed

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.advance())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def unexpected(self, wanted: str) -> ExpressionError:
        found = f"'{shorten(self.word)}' at position {self.start + 1}" if self.word else "the end"
        hint = f" ({_HINTS[self.word]})" if self.word in _HINTS else ""
        return ExpressionError(f"expected {wanted} but found {found}{hint}")

    def nested(self, rule: Callable[[], Node]) -> Node:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise ExpressionError(f"the expression is nested deeper than the limit of {MAX_NESTING}")
        node = rule()
        self.nesting -= 1
        return node

    def expression(self) -> Node:
        condition = self.nested(self.binary)
        if not self.accept("?"):
            return condition
        then = self.nested(self.expression)
        self.expect(":")
        return tree.Choice(condition, then, self.nested(self.expression))

    def binary(self, lowest: int = 0) -> Node:
        node = self.unary()
        while (level := _PRECEDENCE.get(self.token, -1)) >= lowest:
            operator = self.advance()
            operands = [node, self.binary(level + 1)]
            if operator in ("&&", "||"):
                while self.accept(operator):
                    operands.append(self.binary(level + 1))
                node = tree.Logical(operator, tuple(operands))
            else:
                node = tree.Binary(operator, *operands)
        return node

    def unary(self) -> Node:
        if self.token in ("!", "-", "empty"):
            return tree.Unary(self.advance(), self.nested(self.unary))
        node = self.primary()
        while self.token in (".", "["):
            node = self.member(node, self.dotted() if self.advance() == "." else self.closed_by("]"))
        return node

    def member(self, base: Node, key: Node) -> Node:
        if isinstance(key, tree.Literal) and isinstance(key.value, str):
            if self.token == "(":
                return tree.Call(base, key.value, self.arguments())
            if base == tree.Context("variables"):
                return tree.Variable(key.value)
        return tree.Property(base, key)

    def dotted(self) -> Node:
        name = self.word
        if self.kind != "name":
            raise self.unexpected("a name")
        if name.startswith("_"):
            raise ExpressionError(f"'{name}' starts with an underscore (for a map's key, write ['{name}'])")
        self.advance()
        return tree.Literal(name)

    def closed_by(self, bracket: str) -> Node:
        node = self.expression()
        self.expect(bracket)
        return node

    def arguments(self) -> tuple[Node, ...]:
        self.expect("(")
        arguments = [] if self.token == ")" else [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(")")
        return tuple(arguments)

    def primary(self) -> Node:
        if self.accept("("):
            return self.closed_by(")")
        if self.kind == "number":
            return tree.Literal(_number(self.advance()))
        if self.kind == "string":
            return tree.Literal(_ESCAPE.sub(r"\1", self.advance()[1:-1]))
        if self.kind != "name" or self.word in _SPELLINGS:
            raise self.unexpected("a value")
        name = self.advance()
        if name in _LITERALS:
            return tree.Literal(_LITERALS[name])
        if self.template and name in _CONTEXTS:
            return tree.Context(name)
        return tree.Function(name, self.arguments()) if self.token == "(" else tree.Name(name)


def _number(text: str) -> int | float:
    if len(text) > MAX_DIGITS:
        raise ExpressionError(f"a number has more than the limit of {MAX_DIGITS:,} digits")
    return int(text) if text.isdigit() else float(text)
