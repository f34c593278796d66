"""Searching stored states without loading them: where their tokens are, and what their variables hold.

No index serves these, since every step would pay for it. Quotes inside a value are escaped, so no value can pass for
a piece of the document's own structure.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from msgspec import Raw, Struct, json

from bpmnkit.persistence import listing
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.listing import Condition, contains
from bpmnkit.persistence.sql import probe, starting_with
from bpmnkit.persistence.tables.core import instances, segments
from bpmnkit.runtime.run import ACTIVE, AFTER, BEFORE, COMPENSATING, ENDING
from bpmnkit.runtime.state import Definition
from bpmnkit.values import Stored

_i = instances.c
_PAGE = 5000
_ITS_SEGMENTS = starting_with(segments.c.id, _i.id)


class _Place(Struct, array_like=True, gc=False):
    """The first fields of an execution's record."""

    id: int
    parent: int
    element: str
    phase: str


class _Scope(_Place):
    variables: dict[str, Stored]


_read_places = json.Decoder(tuple[int, int, Raw, list[_Place]]).decode
_read_segment = json.Decoder(list[_Place]).decode
_read_scopes = json.Decoder(tuple[int, int, Raw, list[_Scope]]).decode


def _text(value: object) -> str:
    return json.encode(value).decode()


def _has_segments(db: Database) -> Condition:
    return contains(db, _i.state, '"apart":true')


def at_element(db: Database, element_id: str) -> Condition:
    def shows(state: sa.ColumnElement[str]) -> Condition:
        start = f",{_text(element_id)},"
        phases = (ACTIVE, BEFORE, AFTER, ENDING, COMPENSATING)
        return contains(db, state, start) & sa.or_(*(contains(db, state, f'{start}"{phase}",{{') for phase in phases))

    in_segment = probe(segments.c.id, _ITS_SEGMENTS, shows(segments.c.state))
    return _i.ended_at.is_(None) & (shows(_i.state) | (_has_segments(db) & in_segment))


def may_hold(db: Database, name: str, stored: Stored) -> Condition:
    """True of each instance whose variable equals this, and of few others."""
    key = f"{_text(name)}:"
    if stored is None or isinstance(stored, str | bool):
        return contains(db, _i.state, key + _text(stored))
    if isinstance(stored, int | float) and abs(stored) < 1e15:  # 7 starts 7.0 too, and a Decimal is packed
        number = _text(int(stored) if stored == int(stored) else stored)
        return contains(db, _i.state, key + number) | contains(db, _i.state, key + '["')
    return contains(db, _i.state, key)


def variables(state: str) -> Mapping[str, Stored]:
    """Those of the process's own scope."""
    return _read_scopes(state)[3][0].variables


def count_tokens(db: Database, definition: Definition, *conditions: Condition) -> Counter[str]:
    """By element, over the definition's active instances."""
    loops = {id for id, element in definition.process.elements.items() if element.loop}
    active = (_i.definition_id == definition.id, _i.ended_at.is_(None), *conditions)
    tokens: list[str] = []
    for rows in listing.pages(db, sa.select(_i.id, _i.state).where(*active), _i.id, _PAGE):
        large = []
        for id, state in rows:
            tokens += _tokens(_read_places(state)[3], loops)
            if '"apart":true' in state:
                large.append(id)
        for (state,) in _segments(db, large) if large else ():
            tokens += _tokens(_read_segment(state), loops)
    return Counter(tokens)


def _segments(db: Database, ids: list[str]) -> Any:
    return db.select(
        sa.select(segments.c.state).join_from(instances, segments, _ITS_SEGMENTS).where(listing.any_of(_i.id, ids))
    )


def _tokens(places: list[_Place], loops: Collection[str]) -> list[str]:
    """Neither the process nor the body of a loop is a token; the body's children are."""
    if loops:
        elements = {place.id: place.element for place in places}
        places = [
            p
            for p in places
            if p.element not in loops or p.phase != ACTIVE or elements.get(p.parent) in (p.element, None)
        ]
    return [place.element for place in places if place.id]
