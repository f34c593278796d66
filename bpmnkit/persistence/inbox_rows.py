"""The inbox's rows, and how a wait claims the oldest message that fits it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
from msgspec import Struct, json

from bpmnkit.errors import BpmnkitError
from bpmnkit.ids import new_id
from bpmnkit.model import MISSING
from bpmnkit.persistence.correlations import comparable
from bpmnkit.persistence.outbox_rows import ATTEMPTS, key_of
from bpmnkit.persistence.receivers import Message, receivers
from bpmnkit.persistence.sql import Insert, Query, Update, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.delivery import UNCLAIMED, WAITING, inbox
from bpmnkit.persistence.wait_rows import JobRow, SubscriptionKeeper
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Subscription, Wait
from bpmnkit.runtime.step import Opened

KIND = "inbox"


class Letter(Struct, gc=False):
    """A row of the inbox, in the order of its columns."""

    id: str
    name: str
    message_id: str | None
    key: str | None
    business_key: str | None
    instance_id: str | None
    shape: str
    address: str
    match: str | None
    variables: str | None
    status: str
    receiver: str | None
    published_at: int
    ends_at: int
    look_at: int


_m = inbox.c
READ = Query(sa.select(inbox).where(_m.id == param("id")), "id")
READ_BY_KEY = Query(sa.select(inbox).where(_m.key == param("key")), "key")
ADD_DELIVERED = Insert(inbox)
ADD_WAITING = Insert(inbox).waking()
NEXT_LOOK = sa.select(_m.look_at).where(WAITING).order_by(_m.look_at).limit(1).scalar_subquery()

_NAMED = (UNCLAIMED, _m.name == param("name"))
_NEXT_SHAPE = Query(
    sa.select(_m.shape).where(*_NAMED, _m.shape > param("after")).order_by(_m.shape).limit(1), "name", "after"
)
_NEXT_LETTER = Query(
    sa.select(_m.id, _m.ends_at)
    .where(*_NAMED, _m.shape == param("shape"), _m.address == param("address"), _m.id > param("after"))
    .order_by(_m.id)
    .limit(1),
    *("name", "shape", "address", "after"),
)
_CLAIMED_BY = Query(sa.select(_m.id).where(_m.receiver == param("receiver")), "receiver")
_CLAIM = Update(inbox, "id", "receiver", where=UNCLAIMED, guard=True)
_EXPIRE = Update(inbox, "id", where=UNCLAIMED, status=word("expired"))


def address_of(instance_id: str | None, business_key: str | None, wanted: dict[str, str]) -> tuple[str, str]:
    """What a message asks for, and the digest of the values. A wait need only try each shape that is in the inbox."""
    shape = json.encode((instance_id is not None, business_key is not None, sorted(wanted))).decode()
    return shape, key_of(instance_id, business_key, sorted(wanted.items()))


def _address_for(shape: str, execution: Execution) -> str | None:
    by_instance, by_key, names = json.decode(shape)
    values, instance = {name: execution.lookup(name) for name in names}, execution.instance
    if any(value is MISSING for value in values.values()):
        return None
    wanted = {name: comparable(value) for name, value in values.items()}
    return address_of(instance.id if by_instance else None, instance.business_key if by_key else None, wanted)[1]


def free_receivers(work: Work, message: Message) -> Iterator[Subscription]:
    """Those to which no earlier message is on its way."""
    return (found for found in receivers(work, message) if not work.db.rows(_CLAIMED_BY, found.id))


def is_behind_another(work: Work, letter: Letter) -> bool:
    """Whether an earlier message to the same address is still to be claimed."""
    return Claims(work, work.at).first((letter.name, letter.shape, letter.address)) is not None


class Claims:
    """One step's claims, for waits that began at the time `at`."""

    def __init__(self, work: Work, at: int) -> None:
        self._work = work
        self._at = at
        self._shapes: dict[str, list[str]] = {}
        self._passed: dict[tuple[str, str, str], str] = {}  # by address, the last message that is dealt with

    def claim(self, execution: Execution, wait: Wait) -> bool:
        name, work = wait.name or "", self._work
        lines = [(name, shape, to) for shape in self._shapes_of(name) if (to := _address_for(shape, execution))]
        firsts = [(id, line) for line in lines if (id := self.first(line))]
        if not firsts or _commits_later(work) or work.db.rows(_CLAIMED_BY, wait.id):
            return False
        id, line = min(firsts)
        self._passed[line] = id
        work.add(_CLAIM, id, wait.id)
        _add_job(work, id, execution, wait)
        return True

    def _shapes_of(self, name: str) -> list[str]:
        if name not in self._shapes:
            shapes = self._shapes[name] = []
            while rows := self._work.db.rows(_NEXT_SHAPE, name, shapes[-1] if shapes else ""):
                shapes.append(rows[0][0])
        return self._shapes[name]

    def first(self, line: tuple[str, str, str]) -> str | None:
        while rows := self._work.db.rows(_NEXT_LETTER, *line, self._passed.get(line, "")):
            id, ends_at = rows[0]
            if ends_at > self._at:
                return str(id)
            self._work.add(_EXPIRE, id)  # else its last look would take this wait for one that came in time
            self._passed[line] = id
        return None


def _add_job(work: Work, id: str, execution: Execution, wait: Wait) -> None:
    instance = execution.instance
    work.jobs.append(
        JobRow(
            id, KIND, "", instance.id, execution.segment, instance.definition.id, wait.element, 0, work.at, True,
            ATTEMPTS, work.at, payload=wait.id,
        )
    )  # fmt: skip


def claim_after_commit(work: Work, execution: Execution, wait: Wait) -> None:
    """A message is stored and then looks for a wait; a wait is stored and then looks for a message.

    Whichever commits second therefore sees the other.
    """
    if work.receiving is None:
        work.receiving = []
        work.after_commit.append(partial(claim_for, work.store, work.receiving, work.at))
    work.receiving.append((execution, wait))
    if _commits_later(work):
        _add_job(work, new_id(), execution, wait)


def _commits_later(work: Work) -> bool:
    """Messages can arrive until the caller commits, and a claim would lock its row that long. So a job claims."""
    return work.joined and not work.db.pool.is_sqlite


def claim_for(store: Store, waits: Iterable[tuple[Execution, Wait]], at: int) -> bool:
    """Whether any of them got a message."""

    def step(work: Work) -> bool:
        claims = Claims(work, at)
        return any([claims.claim(*found) for found in waits])  # noqa: C419

    with suppress(BpmnkitError):  # the message looks again later
        return store.run(step)
    return False


class MessageKeeper(SubscriptionKeeper):
    def open(self, work: Work, opened: Opened) -> None:
        super().open(work, opened)
        if opened.execution is not None:
            claim_after_commit(work, opened.execution, opened.wait)
