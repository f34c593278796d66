"""Values for the variables that a model reads but that decide nothing."""

import re
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

from bpmnkit.expressions import inspect
from bpmnkit.model import FormField, Process
from bpmnkit.workbench import conditions
from bpmnkit.workbench.explore.inputs import Inputs
from bpmnkit.workbench.parts import expressions, with_root
from bpmnkit.workbench.typical import CONDITIONS, typical

# When an expression fails on a guess, the next of these is tried.
_LADDER: tuple[Any, ...] = ("text", 1, {}, [{}], ["item"], "{}", "PT1H", "2031-01-01T00:00:00Z", True)
_QUANTITY = re.compile(r"(?:^(?:amount|count|total|price|quantity)|Amount|Count|Total|Price|Quantity)$")


class Guesses:
    def __init__(self, inputs: Inputs) -> None:
        self._likely = _likely(inputs.process)
        for name, sources in inputs.sources.items():
            for source in sources if name in self._likely else ():
                self._likely.setdefault(
                    str(source[0]), conditions.as_variables({source: self._likely[name]})[str(source[0])]
                )
        self._likely |= {id: _for_field(field, self._likely.get(id)) for id, field in inputs.fields.items()}
        self._rungs: dict[str, int] = {}
        self._hopeless: frozenset[str] = frozenset()
        self.starting: tuple[str, ...] = ()
        """The variables that have turned out to be needed from the start."""

    def value(self, name: str) -> Any:
        if name in self._rungs:
            return _LADDER[self._rungs[name]]
        return self._likely.get(name, 100 if _QUANTITY.search(name) else "text")

    def with_starting(self, names: Iterable[str]) -> Self:
        changed = copy(self)
        changed.starting = tuple(dict.fromkeys(names))
        return changed

    def revised(self, suspects: Iterable[str]) -> Self | None:
        """With another guess for one of the variables, or None once all have been tried."""
        name = next((name for name in suspects if name not in self._hopeless), None)
        if name is None:
            return None
        changed, rung = copy(self), self._rungs.get(name, -1) + 1
        changed._rungs = {**self._rungs, name: rung}
        if rung == len(_LADDER):
            del changed._rungs[name]
            changed._hopeless |= {name}
        return changed


def _likely(process: Process) -> dict[str, Any]:
    """Judged by where a variable is used, or else by what it is compared with."""
    sites = [part for element in with_root(process) for part in expressions(element)]
    tests = [part.value for part in sites if part.field in CONDITIONS or inspect(part.value).compared]
    values = {path: domain[0] for path, domain in conditions.candidates(tests).items()}
    for part in sites:
        if part.field not in CONDITIONS and (usual := typical(part)):
            values |= dict.fromkeys(inspect(part.value).booleans, usual[0])
        if part.field == "collection" and any(f"{part.holder.element_variable}." in each.value.text for each in sites):
            values |= {path: [{}] for path in inspect(part.value).booleans}  # its items have fields
    return conditions.as_variables(values)


def _for_field(field: FormField, likely: Any) -> Any:
    if field.choices:
        return next(iter(field.choices))
    least = {name: int(text) for name, text in field.constraints.items() if text and text.strip().isdecimal()}
    if field.type == "string" and not isinstance(likely, str):
        return "text"[: least.get("maxlength", 5) - 1].ljust(min(least.get("minlength", 0), 1000), "x")
    return {"long": least.get("min", 1), "boolean": True, "date": "2031-01-01"}.get(field.type, likely or "text")
