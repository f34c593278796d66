"""A value of the kind that a place in a model needs."""

from typing import Any

from bpmnkit.model import External, Message, Signal, Timer
from bpmnkit.workbench.parts import Part

CONDITIONS = ("condition", "completion")
_TIMES = {"duration": "PT1H", "date": "2031-01-01T00:00:00Z", "cycle": "R2/PT1H"}
_BY_FIELD: dict[str, Any] = {
    "collection": ["item"],
    "cardinality": 2,
    "max_active": 1,
    "version": 1,
    "priority": 50,
    "retry_cycle": "R3/PT1M",
    "due": _TIMES["date"],
    "follow_up": _TIMES["date"],
}


def typical(part: Part) -> list[Any]:
    """The usual one first. Empty where any will do."""
    if isinstance(part.holder, Timer):
        return [_TIMES[part.holder.kind]]
    if part.field in CONDITIONS:
        return [False, True]
    if isinstance(part.holder, Message | Signal | External) and part.field in ("name", "topic"):
        return [part.value.text.strip("$#{} ")]
    return [_BY_FIELD[part.field]] if part.field in _BY_FIELD else []
