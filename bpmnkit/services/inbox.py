"""`engine.publish` and `engine.inbox`: messages that wait for their receivers."""

import builtins
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa
from msgspec.structs import astuple

from bpmnkit.checks import check_key, span_micros
from bpmnkit.clock import to_datetime
from bpmnkit.errors import NotFound
from bpmnkit.ids import new_id
from bpmnkit.persistence import inbox_rows, listing
from bpmnkit.persistence.inbox_rows import Letter
from bpmnkit.persistence.outbox_rows import key_of
from bpmnkit.persistence.receivers import Message
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.delivery import UNCLAIMED, inbox
from bpmnkit.persistence.work import Work
from bpmnkit.records import Record
from bpmnkit.runtime.variables import checked
from bpmnkit.services.messages import deliver_to_one_of
from bpmnkit.values import decode, encode

TTL = timedelta(days=1)


class InboxMessage(Record):
    name: str
    message_id: str | None
    status: Literal["waiting", "delivered", "expired"]
    business_key: str | None
    instance_id: str | None
    """The instance that it is addressed to or, once it is delivered, the one that it reached."""
    match: dict[str, Any]
    variables: dict[str, Any]
    """Like `match`, kept only until it is delivered."""
    published_at: datetime
    ends_at: datetime
    """When it expires, or was delivered."""
    duplicate: bool = False
    """From `publish`: this call changed nothing, and the record is that of the first message with its id."""


def publish(work: Work, message: Message, message_id: str | None, ttl: timedelta) -> InboxMessage:
    check_key("message_id", message_id)
    if message_id is not None and not message_id.strip():  # or all messages that lack one would be taken for the first
        message_id = None
    letter = _letter(work, message, message_id, span_micros("ttl", ttl))
    if letter.key is not None:
        work.hold(letter.key)
        for row in work.db.rows(inbox_rows.READ_BY_KEY, letter.key):
            return _record(Letter(*row), work.at, duplicate=True)
        work.origin = letter.key
    found = list(islice(inbox_rows.free_receivers(work, message), 2))
    in_turn = not (found and inbox_rows.is_behind_another(work, letter))
    if in_turn and (reached := deliver_to_one_of(work, message, iter(found))):
        letter.status, letter.instance_id, letter.ends_at = "delivered", reached.id, work.at
        work.add(inbox_rows.ADD_DELIVERED, *astuple(letter))
    else:
        _keep(work, message, letter)
    return _record(letter, work.at)


def _letter(work: Work, m: Message, message_id: str | None, ttl: int) -> Letter:
    shape, address = inbox_rows.address_of(m.instance_id, m.business_key, m.wanted(work.settings.limits))
    check_key("the list of names in match", shape)
    key = message_id and key_of("message", m.name, message_id)
    return Letter(
        new_id(), m.name, message_id, key, m.business_key, m.instance_id, shape, address, None, None,
        "waiting", None, work.at, work.at + ttl, work.at,
    )  # fmt: skip


def _keep(work: Work, message: Message, letter: Letter) -> None:
    limits = work.settings.limits
    checked(message.variables, limits)  # now, while there is a caller to tell
    letter.match = encode("match", message.match, limits)
    letter.variables = encode("variables", message.variables, limits)
    work.add(inbox_rows.ADD_WAITING, *astuple(letter))


def _record(letter: Letter, now: int, duplicate: bool = False) -> InboxMessage:
    overdue = letter.status == "waiting" and letter.receiver is None and letter.ends_at <= now
    return InboxMessage(
        id=letter.id,
        name=letter.name,
        message_id=letter.message_id,
        status="expired" if overdue else letter.status,  # type: ignore[arg-type]
        business_key=letter.business_key,
        instance_id=letter.instance_id,
        match=decode(letter.match or "null") or {},
        variables=decode(letter.variables or "null") or {},
        published_at=to_datetime(letter.published_at),
        ends_at=to_datetime(letter.ends_at),
        duplicate=duplicate,
    )


class Inbox:
    """What was published, until it is purged."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest", **filters: Any
    ) -> list[InboxMessage]:
        """Filters: status, name, business_key, instance_id, message_id."""
        now = self._store.time()
        select = sa.select(inbox).where(*_matching(now, filters))
        rows = listing.page(self._store.db, select, inbox.c.id, limit, after, order)
        return [_record(Letter(*row), now) for row in rows]

    def dead_letters(self, **filters: Any) -> builtins.list[InboxMessage]:
        """The messages that no receiver took within their lifetime. It takes the other filters of `list`."""
        return self.list(status="expired", **filters)

    def count(self, **filters: Any) -> int:
        return listing.count(self._store.db, inbox, _matching(self._store.time(), filters))

    def get(self, id: str) -> InboxMessage:
        check_key("the message's id", id, optional=False)
        for row in self._store.db.rows(inbox_rows.READ, id):
            return _record(Letter(*row), self._store.time())
        raise NotFound(f"there is no message {id!r} in the inbox")


def _matching(now: int, filters: dict[str, Any]) -> list[listing.Condition]:
    given = listing.given("messages", filters, ("status", "name", "business_key", "instance_id", "message_id"))
    listing.one_of("status", status := given.pop("status", None), ("waiting", "delivered", "expired"))
    shown = sa.case((UNCLAIMED & (inbox.c.ends_at <= now), "expired"), else_=inbox.c.status)
    return [*listing.equal(inbox, **given), *([shown == status] if status else [])]
