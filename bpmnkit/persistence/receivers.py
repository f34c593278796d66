"""Finding the waits that a message is for."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import sqlalchemy as sa
from msgspec import Struct

from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.limits import Limits
from bpmnkit.model import MISSING
from bpmnkit.persistence.correlations import comparable, digest
from bpmnkit.persistence.sql import Query, looked_up, param, starting_with, unindexed
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import correlations, instances, subscriptions
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Subscription
from bpmnkit.runtime.variables import checked

_s, _c, _i = subscriptions.c, correlations.c, instances.c
_PAGE = 100
_WAITS = sa.select(*(_s[name] for name in Subscription._fields))
_NAMED = sa.and_(_s.kind == word("message"), _s.name == param("name"))  # may fit a million waits
_ADDRESSES = {"instance_id": _i.id == param("instance_id"), "business_key": _i.business_key == param("business_key")}
_START = Query(_WAITS.where(unindexed(_NAMED), _s.instance_id.is_(None)), "name")
_HOLDERS = sa.select(_c.id).where(starting_with(_c.id, param("key"))).limit(_PAGE).subquery()
_HOW_COMMON = Query(sa.select(sa.func.count()).select_from(_HOLDERS), "key")


class Message(Struct, frozen=True, kw_only=True):
    name: str
    business_key: str | None = None
    instance_id: str | None = None
    match: Mapping[str, Any] | None = None
    variables: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_key("the message's name", self.name, optional=False)
        check_key("business_key", self.business_key)
        check_key("instance_id", self.instance_id)
        if not isinstance(self.match, Mapping | None):
            raise InvalidInput(f"match must be a mapping of names to values, not a {type(self.match).__name__}")

    def wanted(self, limits: Limits) -> dict[str, str]:
        """The variables to match, in the form in which they are compared."""
        return {name: comparable(stored) for name, stored in checked(self.match, limits).items()}

    def __str__(self) -> str:
        """Names what was asked for, but no variable's value."""
        given = {
            "business key": self.business_key,
            "instance": self.instance_id,
            "matching": sorted(self.match or ()) or None,
        }
        return ", ".join([f"message {self.name!r}", *(f"{what} {value!r}" for what, value in given.items() if value)])


def start_event(work: Work, message: Message) -> Subscription | None:
    rows = work.db.rows(_START, message.name) if message.instance_id is None else []
    return Subscription(*rows[0]) if rows else None


def receivers(work: Work, message: Message) -> Iterator[Subscription]:
    """The running instances' waits that fit, read lazily through the narrowest index."""
    wanted = message.wanted(work.settings.limits)
    given = {"instance_id": message.instance_id, "business_key": message.business_key, "key": _rarest(work, wanted)}
    given = {name: value for name, value in given.items() if value is not None}
    query, after = _candidates(tuple(given)), ""
    while rows := work.db.rows(query, message.name, after, *given.values()):
        for row in dict.fromkeys(rows):  # a wait comes once for each segment above it that has the value
            subscription = Subscription(*row)
            if not wanted or work.store.read(lambda reading: _sees(reading, subscription, wanted)):  # noqa: B023
                yield subscription
        if len(rows) < _PAGE:
            return
        after = rows[-1][0]


def _rarest(work: Work, wanted: dict[str, str]) -> str | None:
    keys = [digest(name, value) for name, value in wanted.items()]
    return min(keys, key=lambda key: work.db.rows(_HOW_COMMON, key)) if len(keys) > 1 else next(iter(keys), None)


def _sees(work: Work, subscription: Subscription, wanted: dict[str, str]) -> bool:
    found = work.find(work.instance(subscription.instance_id or ""), subscription.segment, subscription.id)
    return found is not None and all(
        (value := found[0].lookup(name)) is not MISSING and comparable(value) == text for name, text in wanted.items()
    )


@cache
def _candidates(given: tuple[str, ...]) -> Query:
    """From the narrowest thing that is known: the instance, a variable's value, or else the name."""
    fits = sa.and_(_NAMED, _s.id > param("after"))
    select = _WAITS.where(unindexed(fits) if given else fits, ~_i.suspended)
    known = [condition for name, condition in _ADDRESSES.items() if name in given]
    if known:
        select = select.where(known[0], *map(unindexed, known[1:]))
    else:
        select = select.where(looked_up(_i.id, _s.instance_id))
    if "key" in given:
        key = param("key").concat(_i.id) if known else param("key")
        below = (_s.segment >= _c.segment) & (_s.segment < _c.segment.concat(word("0")))  # "/" sorts just before "0"
        select = select.where(starting_with(_c.id, key), looked_up(_s.instance_id, _c.instance_id), below)
    elif known:
        select = select.where(looked_up(_s.instance_id, _i.id))
    order = _s.id.concat(word("")) if given else _s.id  # an expression, or the order would choose the index
    return Query(select.order_by(order).limit(_PAGE), "name", "after", *given)
