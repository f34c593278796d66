"""The runs as the page's script reads them. A frame carries only the variables that changed in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bpmnkit.diagram.report.data import Frame, Run

_LONGEST_VALUE = 4000
_ONE_LINE = 48


def timeline_json(runs: Sequence[Run]) -> str:
    data = [{"name": run.name, "failure": run.failure, "frames": list(_frames(run.frames))} for run in runs]
    # With no "<" in it, no value can end the script element that holds this.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _frames(frames: Sequence[Frame]) -> Iterator[dict[str, Any]]:
    before: dict[str, str] = {}
    for frame in frames:
        now = {name: _written(value) for name, value in frame.variables.items()}
        yield {
            "caption": frame.caption,
            "time": frame.time.isoformat(" ", "seconds").replace("+00:00", " UTC") if frame.time else "",
            "taken": list(frame.taken),
            "active": list(frame.active),
            "changes": _changes(before, now),
        }
        before = now


def _changes(before: Mapping[str, str], now: Mapping[str, str]) -> list[tuple[str, str | None]]:
    removed = [(name, None) for name in before if name not in now]
    return [*removed, *((name, _shown(value)) for name, value in now.items() if before.get(name) != value)]


def _written(value: Any) -> str:
    if value is None or isinstance(value, str | int | float | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _shown(written: str) -> str:
    if len(written) > _LONGEST_VALUE:
        return f"{written[:_LONGEST_VALUE]}… ({len(written):,} characters)"
    if len(written) > _ONE_LINE and written[0] in "[{":
        return json.dumps(json.loads(written), ensure_ascii=False, indent=2)
    return written
