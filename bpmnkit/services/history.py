"""`engine.history`."""

from datetime import datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa
from msgspec import json

from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.persistence import listing
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import history, instances
from bpmnkit.records import Record
from bpmnkit.runtime.state import Event
from bpmnkit.values import Packed, decode

_read_events = json.Decoder(list[Event]).decode


class HistoryEvent(Record):
    instance_id: str
    type: str
    """entered, completed, cancelled, taken, set, removed, ended, failed or operation."""
    element_id: str | None
    element_kind: str | None
    """As BPMN spells it, such as userTask; also process, eventSubProcess, sequenceFlow and multiInstanceBody."""
    execution: int | None
    """Tells apart the entries into one element, within an instance."""
    name: str | None
    value: Any
    actor: str | None
    at: datetime


class History:
    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self,
        *,
        instance_id: str | None = None,
        type: str | None = None,
        element_id: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[HistoryEvent]:
        select = (
            sa.select(history, instances.c.definition_id, instances.c.root_id)
            .join(instances, instances.c.id == history.c.instance_id)
            .where(*listing.equal(history, instance_id=instance_id))
            .order_by(history.c.id)
        )
        events = (
            self._record(row, number, event)
            for row in self._store.db.select(select)
            for number, event in enumerate(_read_events(row.events))
            if type in (None, event.type)
            and element_id in (None, event.element)
            and f"{row.id}{number:06x}" > (after or "")
        )
        return list(islice(events, limit))

    def _record(self, row: Any, number: int, event: Event) -> HistoryEvent:
        process = self._store.catalog.get(self._store.db, row.definition_id).process
        element = process.elements.get(event.element or "", process.root if event.element == process.id else None)
        kind = "sequenceFlow" if event.type == "taken" else element and element.kind.value
        body = event.name == "body" and event.type in ("entered", "completed", "cancelled")
        return HistoryEvent(
            id=f"{row.id}{number:06x}",
            instance_id=row.instance_id,
            type=event.type,
            element_id=event.element,
            element_kind="multiInstanceBody" if body else kind,
            execution=event.execution,
            name=event.name,
            value=self._value(row.root_id, event.value),
            actor=row.actor,
            at=to_datetime(row.at),
        )

    def _value(self, root_id: str, stored: Any) -> Any:
        if not isinstance(stored, Packed):
            return stored
        try:
            return decode(stored.text or self._store.blobs.get(self._store.db, root_id, stored.digest).body)
        except NotFound:  # of a large variable, only the last value of each step is kept
            return None
