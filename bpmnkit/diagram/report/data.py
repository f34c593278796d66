"""What a report shows. It is plain data, and every string in it is shown as text, never as markup."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Ref = str | tuple[str, str]
"""An element or a flow: its id, which counts in every file that has it, or `(ModelFile.name, id)` for one file.

Use pairs where a report has several files, since modelers give many files the same ids, such as `StartEvent_1`.
"""


class ModelFile(Struct, frozen=True, kw_only=True):
    """A BPMN, JSON or YAML file to draw. `name` heads its diagram, and is unique in the report."""

    name: str
    content: bytes


class Coverage(Struct, frozen=True, kw_only=True):
    """`all` holds the elements and flows that could be reached, and `visited` those that were, named the same way."""

    visited: Collection[Ref]
    all: Collection[Ref]


class Problem(Struct, frozen=True, kw_only=True):
    """A finding. It is listed, and marked on the diagram if it has an `element`."""

    message: str
    element: Ref | None = None
    scenario: str | None = None  # the text of a scenario that reproduces it
    severity: Literal["error", "warning"] = "error"


class Frame(Struct, frozen=True, kw_only=True):
    """One step of a run, and the state after it."""

    caption: str  # what was done, such as "complete approve"
    time: datetime | None = None  # on the engine's clock
    taken: Sequence[Ref] = ()  # the elements and flows of this step alone; the page adds up the path
    active: Sequence[Ref] = ()  # where tokens wait afterwards
    variables: Mapping[str, Any] = {}  # all of them; the page works out what changed


class Run(Struct, frozen=True, kw_only=True):
    """One scenario or play."""

    name: str
    passed: bool | None = None  # None where nothing was expected
    frames: Sequence[Frame] = ()
    failure: str | None = None  # what went wrong; line breaks are kept


class Report(Struct, frozen=True, kw_only=True):
    """The page opens on the first failed run, or else on coverage and problems, or without those on the first run."""

    title: str
    files: Sequence[ModelFile]
    coverage: Coverage | None = None
    problems: Sequence[Problem] = ()
    runs: Sequence[Run] = ()
