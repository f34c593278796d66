"""The methods of java.util.List and Map. Those in the `CHANGES` tables are given a copy to change."""

from typing import Any

from bpmnkit.expressions.bounds import check_length
from bpmnkit.expressions.coercion import to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.methods.common import Methods, itself, position, same, section
from bpmnkit.expressions.values import describe


def index_of(items: list[Any], wanted: Any) -> int:
    if wanted not in (0, 1):
        return items.index(wanted) if wanted in items else -1
    return next((index for index, item in enumerate(items) if same(item, wanted)), -1)


def _last_index_of(items: list[Any], wanted: Any) -> int:
    index = index_of(items[::-1], wanted)
    return index if index < 0 else len(items) - 1 - index


def _contains(items: list[Any], wanted: Any) -> bool:
    return index_of(items, wanted) >= 0


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ExpressionError(f"{describe(value)} is not a list")
    return value


def _add(items: list[Any], first: Any, *item: Any) -> bool | None:
    if item:
        items.insert(position(first, len(items)), *item)
        return None
    items.append(first)
    return True


def _add_all(items: list[Any], others: Any) -> bool:
    check_length(len(items) + len(_listed(others)))
    items.extend(others)
    return bool(others)


def _remove(items: list[Any], target: Any) -> Any:
    """As in Java, a whole number is an index."""
    if type(target) is int:
        return items.pop(position(target, len(items) - 1))
    if found := _contains(items, target):
        del items[index_of(items, target)]
    return found


def _keep(items: list[Any], others: Any, shared: bool) -> bool:
    before = len(items)
    items[:] = [item for item in items if _contains(_listed(others), item) == shared]
    return len(items) < before


def _set(items: list[Any], index: Any, item: Any) -> Any:
    index = position(index, len(items) - 1)
    previous, items[index] = items[index], item
    return previous


def _put(entries: dict[str, Any], key: Any, value: Any) -> Any:
    previous, entries[to_text(key)] = entries.get(to_text(key)), value
    return previous


def lookup(entries: dict[Any, Any], key: Any, default: Any = None) -> Any:
    """Stored maps have text for keys, so `prices[1]` also finds the key "1"."""
    if type(key) is int and key in entries:
        return entries[key]
    return entries.get(to_text(key), default)


_SIZED: Methods = {"size": len, "isEmpty": lambda items: not items}

LIST: Methods = {
    **_SIZED,
    "get": lambda items, index: items[position(index, len(items) - 1)],
    "getFirst": lambda items: items[0],
    "getLast": lambda items: items[-1],
    "contains": _contains,
    "containsAll": lambda items, others: all(_contains(items, other) for other in _listed(others)),
    "indexOf": index_of,
    "lastIndexOf": _last_index_of,
    "subList": section,
    "toArray": itself,
}
LIST_CHANGES: Methods = {
    "add": _add,
    "addAll": _add_all,
    "set": _set,
    "remove": _remove,
    "removeAll": lambda items, others: _keep(items, others, shared=False),
    "retainAll": lambda items, others: _keep(items, others, shared=True),
    "clear": list.clear,
}
MAP: Methods = {
    **_SIZED,
    "get": lambda entries, key: lookup(entries, key),
    "getOrDefault": lookup,
    "containsKey": lambda entries, key: lookup(entries, key, entries) is not entries,
    "containsValue": lambda entries, value: _contains(list(entries.values()), value),
    "keySet": list,
    "values": lambda entries: list(entries.values()),
    "entrySet": lambda entries: [{"key": key, "value": value} for key, value in entries.items()],
}
MAP_CHANGES: Methods = {
    "put": _put,
    "putIfAbsent": lambda entries, key, new: _put(entries, key, new) if (old := lookup(entries, key)) is None else old,
    "putAll": lambda entries, others: entries.update({**others}),
    "remove": lambda entries, key: entries.pop(to_text(key), None),
    "clear": dict.clear,
}
