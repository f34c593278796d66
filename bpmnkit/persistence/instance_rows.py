"""An instance's own rows: its state, its segments, its large values and its history."""

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from msgspec import json

from bpmnkit.ids import new_id
from bpmnkit.persistence import correlations
from bpmnkit.persistence.sql import Delete, Insert, Query, Update, among, param, starting_with
from bpmnkit.persistence.tables.core import blobs, history, instances, segments
from bpmnkit.runtime import document
from bpmnkit.runtime.state import Instance, Snapshot
from bpmnkit.values import Packed

if TYPE_CHECKING:
    from bpmnkit.persistence.work import Work

_i, _root = instances.c, instances.alias("root").c
_ROOT_VERSION = sa.select(_root.version).where(_root.id == _i.root_id).scalar_subquery()
SNAPSHOT = (
    *(_i[name] for name in Snapshot._fields[:-1]),
    sa.case((_i.parent_id.is_(None), _i.version), else_=_ROOT_VERSION),
)

READ = Query(sa.select(*SNAPSHOT).where(_i.id == param("id")), "id")
READ_VERSION = Query(sa.select(_i.version).where(_i.id == param("id")), "id")
READ_BLOB = Query(sa.select(blobs.c.text).where(blobs.c.id == param("id")), "id")


def _segments_where(condition: sa.ColumnElement[bool]) -> Query:
    """Each with the root's version, which also comes in a row of its own if there is no such segment."""
    select = sa.select(_i.version, *segments.c).select_from(instances.outerjoin(segments, condition))
    return Query(select.where(_i.id == param("root_id")).order_by(segments.c.id), "root_id", "which")


READ_SEGMENTS = _segments_where(among(segments.c.id, param("which")))
READ_SEGMENTS_BELOW = _segments_where(starting_with(segments.c.id, param("which")))

_RARELY_CHANGED = ("definition_id", "business_key", "status", "suspended", "ended_at")
_UNCHANGED: dict[str, Any] = {
    "where": _i.version == param("read", sa.BigInteger),
    "guard": True,
    "version": _i.version + 1,
}
_ADD = Insert(instances)
_GUARD = Update(instances, "id", "read", **_UNCHANGED)
_SAVE_STATE = Update(instances, "id", "read", "state", **_UNCHANGED)  # touches no index
_SAVE_ROOT = Update(instances, "id", "read", "state", *_RARELY_CHANGED, **_UNCHANGED)
_SAVE_CALLED = Update(instances, "id", "state", *_RARELY_CHANGED)
_ADD_SEGMENT = Insert(segments)
_SAVE_SEGMENT = Update(segments, "id", "state")
_DROP_SEGMENT = Delete(segments, "id")
_ADD_BLOB = Insert(blobs, ignore=True)
_ADD_HISTORY = Insert(history)


def save(work: "Work") -> None:
    for instance in work.instances.values():
        state, apart = document.dump(instance)
        _save_row(work, instance, state)
        if apart or instance.segments:
            _save_segments(work, instance, apart)
        for value in instance.blobs.values():
            save_blob(work, instance.root_id, value)
        if instance.log:
            add_history(work, instance.id, instance.log)
        correlations.update(work, instance)
    for root_id, version in work.versions.items():
        if root_id not in work.instances:
            work.add(_GUARD, root_id, version)


def _save_row(work: "Work", i: Instance, state: str) -> None:
    old, version = i.read, work.versions.get(i.root_id, -1)
    row = work.saved[i.id] = Snapshot(
        i.id, i.definition.id, i.root_id, i.parent_id, i.business_key, i.status, i.suspended,
        i.started_at, i.started_by, state, version + 1,
    )  # fmt: skip
    ended_at = None if i.status == "active" else work.at
    rare = (row.definition_id, row.business_key, row.status, row.suspended)
    if old is None:
        work.add(_ADD, *row, ended_at)
    elif rare == (old.definition_id, old.business_key, old.status, old.suspended) and i.parent_id is None:
        work.add(_SAVE_STATE, i.id, version, state)
    elif i.parent_id is None:
        work.add(_SAVE_ROOT, i.id, version, state, *rare, ended_at)
    elif old.status == "active":
        work.add(_SAVE_CALLED, i.id, state, *rare, ended_at)


def _save_segments(work: "Work", instance: Instance, apart: dict[str, str]) -> None:
    for key, state in apart.items():
        if key not in instance.segments:
            work.add(_ADD_SEGMENT, instance.id + key, state)
        elif state != instance.segments[key]:
            work.add(_SAVE_SEGMENT, instance.id + key, state)
    for key in instance.segments.keys() - apart.keys():
        work.add(_DROP_SEGMENT, instance.id + key)


def save_blob(work: "Work", root_id: str, value: object) -> None:
    """Store a value's text if it is large and new."""
    if type(value) is Packed and value.digest and value.body and root_id + value.digest not in work.blobs:
        work.blobs.add(root_id + value.digest)
        work.add(_ADD_BLOB, root_id + value.digest, value.body)


def add_history(work: "Work", instance_id: str, events: list[tuple[Any, ...]]) -> None:
    work.add(_ADD_HISTORY, instance_id, new_id(), work.at, work.user, json.encode(events).decode())
