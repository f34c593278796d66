"""Reading history: each row holds the events of one step of one instance."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import json

from bpmnkit import records
from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.model import Element
from bpmnkit.persistence import listing
from bpmnkit.persistence.listing import Condition
from bpmnkit.persistence.sql import looked_up
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, history, instances
from bpmnkit.runtime.state import Event
from bpmnkit.values import Packed, decode

TYPES = ("entered", "completed", "cancelled", "taken", "set", "removed", "ended", "failed", "operation")
_NUMBER = 6  # an event's id is its row's, and so many hex digits
_LARGEST_PAGE = 50_000

read_events = json.Decoder(list[Event]).decode
_h, _i = history.c, instances.c
_ROWS = sa.select(_h.id, _h.instance_id, _h.at, _h.actor, _h.events, _i.definition_id, _i.root_id).join_from(
    history, instances, looked_up(_i.id, _h.instance_id)
)


class Timeline:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._elements: dict[tuple[str, str | None], Element | None] = {}

    def events(
        self, conditions: Sequence[Condition], page: int | None, after: str | None, order: str
    ) -> Iterator[tuple[str, Any, Event]]:
        """Each event with its id and its row. `page` is how many rows to try first."""
        oldest = order == "oldest"
        start = after and after[:-_NUMBER]
        if start:
            conditions = [*conditions, _h.id >= start if oldest else _h.id <= start]
        for row in self._rows(conditions, page, order):
            numbered = [
                (f"{row.id}{number:0{_NUMBER}x}", event) for number, event in enumerate(read_events(row.events))
            ]
            for id, event in numbered if oldest else reversed(numbered):
                if not after or (id > after if oldest else id < after):
                    yield id, row, event

    def _rows(self, conditions: Sequence[Condition], size: int | None, order: str) -> Iterator[Any]:
        rest = conditions
        while rows := listing.page(self._store.db, _page(rest, size, order), _h.id, size, None, order):
            yield from rows
            if size is None or len(rows) < size:
                return
            rest = [*conditions, _h.id > rows[-1].id if order == "oldest" else _h.id < rows[-1].id]
            size = min(size * 8, _LARGEST_PAGE)

    def record(self, id: str, row: Any, event: Event, values: bool) -> records.HistoryEvent:
        kind, name = self.describe(row.definition_id, event)
        value = self.value(row.root_id, event.value) if values or event.type == "operation" else None
        reason = value.pop("reason") if value and event.type == "operation" else None
        return records.HistoryEvent(
            id=id, instance_id=row.instance_id, type=event.type, element_id=event.element, element_kind=kind,
            element_name=name, execution=event.execution, name=event.name, value=value, actor=row.actor,
            reason=reason, at=to_datetime(row.at),
        )  # fmt: skip

    def describe(self, definition_id: str, event: Event) -> tuple[str | None, str | None]:
        """The kind and the name of an event's element."""
        if event.type == "taken":
            return "sequenceFlow", None
        if (key := (definition_id, event.element)) not in self._elements:
            self._elements[key] = self._find(*key)
        if (element := self._elements[key]) is None:
            return None, None
        is_body = event.name == "body" and event.type in ("entered", "completed", "cancelled")
        return "multiInstanceBody" if is_body else element.kind.value, element.name

    def _find(self, definition_id: str, element_id: str | None) -> Element | None:
        for id in self._versions(definition_id) if element_id else ():
            process = self._store.catalog.get(self._store.db, id).process
            if element := process.root if element_id == process.id else process.elements.get(element_id or ""):
                return element
        return None

    def _versions(self, definition_id: str) -> Iterator[str]:
        """The instance's own first. If it was migrated, it may have passed elements that only others have."""
        yield definition_id
        db, d = self._store.db, definitions.c
        process = self._store.catalog.get(db, definition_id).process.id
        yield from (id for (id,) in db.select(sa.select(d.id).where(d.process == process).order_by(d.version.desc())))

    def value(self, root_id: str, stored: Any) -> Any:
        if not isinstance(stored, Packed):
            return stored
        try:
            return decode(stored.text or self._store.blobs.get(self._store.db, root_id, stored.digest).body)
        except NotFound:  # of a large variable, only the last value of each step is kept
            return None


def _page(conditions: Sequence[Condition], size: int | None, order: str) -> sa.Select[Any]:
    """Rows are stored by instance, and an index by time would cost every step.

    A page reaches no further in time than any `size` rows that fit. Those that are stored first, or last, are found
    at once and bound it closely, so that nearly all others are passed over without a join or a sort.
    """
    if size is None:
        return _ROWS.where(*conditions)
    oldest = order == "oldest"
    stored = (column if oldest else column.desc() for column in history.primary_key)
    some = sa.select(_h.id).where(*conditions).order_by(*stored).limit(size).subquery().c.id
    bound = sa.select(sa.func.max(some) if oldest else sa.func.min(some)).scalar_subquery()
    return _ROWS.where(_h.id <= bound if oldest else _h.id >= bound, *conditions)
