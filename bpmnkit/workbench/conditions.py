"""Values that make conditions come out in each possible way, found from what the conditions compare."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise, product
from math import prod
from typing import Any

from bpmnkit.expressions import inspect
from bpmnkit.expressions.usage import Path
from bpmnkit.limits import Limits
from bpmnkit.model import MISSING, Element, Expression, Kind

Values = dict[Path, Any]

COMBINATIONS = 600  # past this many, a sample is tried
_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?!\w)")


def deciding(element: Element) -> list[Expression]:
    """The conditions by which the element chooses among its flows."""
    if element.kind in (Kind.PARALLEL_GATEWAY, Kind.EVENT_GATEWAY):
        return []
    return [flow.condition for flow in element.outgoing if flow.condition and flow.id != element.default_flow]


def candidates(conditions: Iterable[Expression]) -> dict[Path, list[Any]]:
    """The values worth trying for each variable, or for each field of one."""
    literals: dict[Path, list[Any]] = {}
    usages = [(condition, inspect(condition)) for condition in conditions]
    for _, usage in usages:
        for path in sorted({*usage.compared, *usage.booleans, *usage.emptiness}, key=repr):
            found = literals.setdefault(path, [])
            found += usage.compared.get(path, [])
            found += [True] * (path in usage.booleans) + ["", []] * (path in usage.emptiness)
    tested = {path[0] for path in literals}
    for condition, usage in usages:
        for name in sorted(usage.reads - tested):  # in arithmetic, or compared with another variable
            literals.setdefault((name,), [1, 1_000_000]).extend(map(int, _NUMBER.findall(condition.text)))
    return {path: _around(found) for path, found in literals.items()}


def _around(literals: list[Any]) -> list[Any]:
    if any(value is True for value in literals) and all(value in (True, False, None, "", []) for value in literals):
        return [True, False, *[None] * any(value in (None, "") for value in literals)]
    numbers = sorted({value for value in literals if type(value) in (int, float)})
    texts = list(dict.fromkeys(value for value in literals if isinstance(value, str)))
    values: list[Any] = [True, False] if any(isinstance(value, bool) for value in literals) else []
    if numbers:
        between = [(a + b) / 2 for a, b in pairwise(numbers) if float in (type(a), type(b))]
        values += dict.fromkeys([*(number + step for number in numbers for step in (1, 0, -1)), *between])
    if texts and {text.lower() for text in texts} <= {"true", "false"}:
        values += dict.fromkeys([*texts, "true", "false"])
    elif texts or not values:
        values += [*texts, "other" if "other" not in texts else "another"]
    if [] in literals:
        values += [["item"], []]
    return values + [None] * (None in literals)


def combinations(domains: Mapping[Path, Sequence[Any]]) -> Iterator[Values]:
    if prod(map(len, domains.values())) <= COMBINATIONS:
        return (dict(zip(domains, values, strict=True)) for values in product(*domains.values()))
    seeded = random.Random(0)
    return ({path: seeded.choice(values) for path, values in domains.items()} for _ in range(COMBINATIONS))


def as_variables(values: Values) -> dict[str, Any]:
    """Nest the fields. A variable that is to be null or empty stays so."""
    variables: dict[Any, Any] = {}
    for path in sorted(values, key=len):
        holder = variables
        for key in path[:-1]:
            if not holder.get(key, True):
                break
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        else:
            holder[path[-1]] = values[path]
    return {name: _with_lists(value) for name, value in variables.items()}


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, int) and 0 <= key < 100 for key in value):
        return [_with_lists(value.get(index)) for index in range(max(value) + 1)]
    return {str(key): _with_lists(item) for key, item in value.items()}


def outcomes(conditions: Iterable[Expression], values: Values) -> list[bool | None]:
    """How each condition comes out, or None where these values are not enough to tell."""
    world: Any = _OnlyVariables(as_variables(values))
    return [_outcome(condition, world) for condition in conditions]


def _outcome(condition: Expression, world: Any) -> bool | None:
    try:
        value = None if is_script(condition) else condition(world)
    except Exception:  # it needs more of the world, or other types
        return None
    return value if isinstance(value, bool) else None


def is_script(condition: Expression) -> bool:
    return None in getattr(condition, "trees", (None,))


class _OnlyVariables:
    task = result = user = None
    limits = Limits()
    now = datetime(2030, 1, 1, tzinfo=UTC)

    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables

    def get(self, name: str, local: bool = False) -> Any:
        return self._variables.get(name, MISSING)

    def names(self, local: bool = False) -> list[str]:
        return list(self._variables)

    def exposed(self, name: str) -> Any:
        return MISSING

    def language(self, name: str) -> None:
        return None
