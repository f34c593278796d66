"""An instance's state as JSON: one main document, and one segment for each child of a large multi-instance."""

from typing import Any

from msgspec import json

from bpmnkit.errors import StoreError
from bpmnkit.runtime.state import Definition, Execution, Instance, Snapshot, Wait
from bpmnkit.values import Stored

FORMAT = 1

# id, parent's id, element, phase, variables, waits, data
_Record = tuple[int, int, str, str, dict[str, Stored], list[Wait], Any]
_read_document = json.Decoder(tuple[int, int, tuple[str, str, int] | None, list[_Record]]).decode
_read_segment = json.Decoder(list[_Record]).decode
_write = json.Encoder().encode


def dump(instance: Instance) -> tuple[str, dict[str, str]]:
    """The main document, and each segment that is in memory by its key."""
    main: list[_Record] = []
    segments: dict[str, list[_Record]] = {}
    pending = [instance.root]
    for e in pending:
        records = segments.setdefault(e.segment, []) if e.segment else main
        records.append((e.id, e.parent.id if e.parent else -1, e.element.id, e.phase, e.variables, e.waits, e.data))
        if e.children:
            pending += e.children.values()
    document = _write((FORMAT, instance.serial, instance.caller, main)).decode()
    return document, {key: _write(records).decode() for key, records in segments.items()} if segments else {}


def load(row: Snapshot, definition: Definition) -> Instance:
    if not row.state.startswith(f"[{FORMAT},"):
        raise StoreError(f"instance {row.id} was written by a newer bpmnkit; upgrade this one")
    instance = Instance(row.id, definition, row.business_key, row.started_at, row.started_by)
    instance.read, instance.root_id, instance.parent_id = row, row.root_id, row.parent_id
    instance.status, instance.suspended = row.status, bool(row.suspended)
    _, instance.serial, instance.caller, records = _read_document(row.state)
    root = instance.root
    _, _, _, root.phase, root.variables, root.waits, root.data = records.pop(0)
    _attach(instance, records, "", {0: root})
    return instance


def load_segments(instance: Instance, segments: list[tuple[str, str]]) -> None:
    """Attach the segments that are not in memory yet. They must come in key order, which puts parents first."""
    known = {execution.id: execution for execution in instance.root.walk()}
    for key, text in segments:
        if key not in instance.segments:
            instance.segments[key] = text
            _attach(instance, _read_segment(text), key, known)
    for execution in known.values():
        if len(execution.children) > 1:  # oldest first, whichever was loaded first
            execution.children = dict(sorted(execution.children.items()))


def _attach(instance: Instance, records: list[_Record], segment: str, known: dict[int, Execution]) -> None:
    elements = instance.definition.process.elements
    for id, parent, element, phase, variables, waits, data in records:
        if parent in known:  # else this step has already ended the parent
            e = known[id] = Execution(instance, id, elements[element], known[parent])
            e.segment, e.phase, e.variables, e.waits, e.data = segment, phase, variables, waits, data
