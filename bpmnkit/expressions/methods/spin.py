"""Spin's JSON calls. There is no node type: they work on plain data."""

import re
from typing import Any

import msgspec

from bpmnkit.expressions.coercion import NUMBERS, to_int, to_text
from bpmnkit.expressions.errors import ExpressionError, shorten, suggestion
from bpmnkit.expressions.methods.common import Methods, itself, position
from bpmnkit.expressions.methods.containers import index_of
from bpmnkit.expressions.values import data, describe

_PATH_STEP = re.compile(r"""\.([\w-]+)|\[(-?[0-9]+)\]|\[['"]([^'"]*)['"]\]""")


def parse(value: Any) -> Any:
    """`S()` and `JSON()`: text is read as JSON, and data stays as it is."""
    if not isinstance(value, str | bytes):
        return data(value)
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError) as error:
        raise ExpressionError(f"{describe(value)} is not JSON: {error}") from None


def _prop(node: dict[str, Any], name: Any) -> Any:
    if (key := to_text(name)) not in node:
        raise ExpressionError(f"the JSON object has no property '{shorten(key)}'{suggestion(key, map(str, node))}")
    return node[key]


def _as(wanted: str, *kinds: type) -> Any:
    def checked(node: Any) -> Any:
        if type(node) not in kinds:
            raise ExpressionError(f"{describe(node)} is not {wanted}")
        return node

    return checked


_array, _object = _as("a JSON array", list), _as("a JSON object", dict)


def path_keys(path: Any) -> list[str | int]:
    steps = text if (text := to_text(path)).startswith(("$", ".", "[")) else f".{text}"
    if _PATH_STEP.sub("", steps) not in ("$", ""):
        raise ExpressionError(f"jsonPath() follows names and indexes, such as $.lines[0].sku, not '{shorten(text)}'")
    return [int(index) if index else name or quoted for name, index, quoted in _PATH_STEP.findall(steps)]


def _json_path(node: Any, path: Any) -> Any:
    for key in path_keys(path):
        node = _array(node)[key] if isinstance(key, int) else _prop(_object(node), key)
    return node


def _splice(items: list[Any], index: Any, removed: int, *added: Any) -> list[Any]:
    number = to_int(index)
    start = position(number + len(items) if number < 0 else number, len(items) - removed)
    items[start : start + removed] = added
    return items


def _found(items: list[Any], item: Any) -> int:
    if (index := index_of(items, item)) < 0:
        raise ExpressionError(f"{describe(item)} is not in the JSON array")
    return index


def _set_prop(node: dict[str, Any], name: Any, value: Any) -> dict[str, Any]:
    node[to_text(name)] = value
    return node


def _delete_prop(node: dict[str, Any], names: Any) -> dict[str, Any]:
    for name in names if isinstance(names, list) else [names]:
        _prop(node, name)
        del node[to_text(name)]
    return node


NODE: Methods = {
    **dict.fromkeys(("value", "unwrap", "element"), itself),
    "mapTo": lambda node, _java_type: node,
    "stringValue": _as("text", str),
    "numberValue": _as("a number", *NUMBERS),
    "boolValue": _as("true or false", bool),
    "elements": _array,
    "elementList": _array,
    "fieldNames": lambda node: list(_object(node)),
    "hasProp": lambda node, name: isinstance(node, dict) and to_text(name) in node,
    "prop": lambda node, name: _prop(_object(node), name),
    "jsonPath": _json_path,
    "isNull": lambda node: node is None,
    "isString": lambda node: isinstance(node, str),
    "isNumber": lambda node: type(node) in NUMBERS,
    "isBoolean": lambda node: isinstance(node, bool),
    "isArray": lambda node: isinstance(node, list),
    "isObject": lambda node: isinstance(node, dict),
    "isValue": lambda node: not isinstance(node, list | dict),
}
OBJECT_CHANGES: Methods = {"prop": _set_prop, "deleteProp": _delete_prop}
ARRAY_CHANGES: Methods = {
    "append": lambda items, item: _splice(items, len(items), 0, item),
    "insertAt": lambda items, index, item: _splice(items, index, 0, item),
    "insertBefore": lambda items, mark, item: _splice(items, _found(items, mark), 0, item),
    "insertAfter": lambda items, mark, item: _splice(items, _found(items, mark) + 1, 0, item),
    "removeAt": lambda items, index: _splice(items, index, 1),
}
# The calls whose result is a JSON node in Spin, and so prints as JSON.
GIVES_NODE = frozenset({"S", "JSON", "element", *OBJECT_CHANGES, *ARRAY_CHANGES})
