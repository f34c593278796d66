"""Tables, JSON and progress bars. Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec
from rich.cells import cell_len

from bpmnkit.cli.common import plain

CELL_CHARACTERS = 100


def _encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=dict)


def print_json(value: object) -> None:
    """In ASCII, so that it cannot steer a terminal either."""
    print(msgspec.json.format(json.dumps(json.loads(_encode(value)))))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def as_json(value: object) -> str:
    """A variable, written so that "7" and 7 differ."""
    return _encode(value).decode()


def text_of(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}Z"
        case tuple():
            return ", ".join(map(text_of, value)) or "-"
    return plain(value if isinstance(value, str) else as_json(value))


def cell(value: object, longest: int | None = CELL_CHARACTERS) -> str:
    text = text_of(value).replace("\n", "\\n").replace("\t", "\\t")
    return text if longest is None or len(text) <= longest else f"{text[: longest - 3]}..."


def lines(rows: Iterable[Sequence[object]], longest: int | None = CELL_CHARACTERS) -> list[str]:
    """Aligned, and never wrapped or boxed, so that ids can be copied and lines grepped."""
    cells = [[cell(value, longest) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def table(records: Sequence[object], columns: str, longest: int | None = CELL_CHARACTERS) -> list[str]:
    """`columns` names the records' fields."""
    names = columns.split()
    head = [name.removesuffix("_id").removesuffix("_at").replace("_", " ").upper() for name in names]
    return lines([head, *([getattr(record, name) for name in names] for record in records)], longest) if records else []


def fields(record: Any, *but: str) -> list[str]:
    given = dict(record).items()
    return lines(
        [(name.replace("_", " "), value) for name, value in given if value is not None and name not in but], None
    )


def variables(values: Mapping[str, object]) -> list[str]:
    return lines((name, as_json(value)) for name, value in values.items())


def indented(text: Iterable[str]) -> list[str]:
    return [f"  {plain(line)}" for line in text]


def section(title: str, body: Sequence[str]) -> list[str]:
    return ["", title, *indented(body)] if body else []


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
