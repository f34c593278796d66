"""The inbox at work: a job takes each claimed message to its wait, and executors sweep the rest.

The sweep finds the receivers that made no claim: they committed just before the message, their worker died, their
variables came to match, or they were resumed. It also ends the messages whose time is up.
"""

import sqlalchemy as sa

from bpmnkit import runtime
from bpmnkit.jobs import suspension
from bpmnkit.persistence import inbox_rows
from bpmnkit.persistence.inbox_rows import KIND, Claims, Letter, claim_after_commit, claim_for, free_receivers
from bpmnkit.persistence.receivers import Message
from bpmnkit.persistence.sql import Query, Update, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.base import word
from bpmnkit.persistence.tables.core import subscriptions
from bpmnkit.persistence.tables.delivery import WAITING, inbox
from bpmnkit.persistence.wait_rows import DROP_JOB, JobRow
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Wait
from bpmnkit.values import decode

SWEPT_AT_ONCE = 100  # the executor commits nothing else meanwhile
FIRST_PAUSE, LONGEST_PAUSE = 100_000, 600_000_000  # microseconds between a message's looks

_m, _s = inbox.c, subscriptions.c
_WITHOUT_VARIABLES = (sa.null() if column is _m.variables else column for column in _m)
_DUE = Query(
    sa.select(*_WITHOUT_VARIABLES)
    .where(WAITING, _m.look_at <= param("now", sa.BigInteger))
    .order_by(_m.look_at)
    .limit(SWEPT_AT_ONCE),
    "now",
)
_PLACE = Query(sa.select(_s.instance_id, _s.segment).where(_s.id == param("id")), "id")  # of a wait that is open
_AS_READ = WAITING & _m.receiver.is_not_distinct_from(param("read"))
_PUT_OFF = Update(inbox, "id", "read", "status", "look_at", where=_AS_READ)
_RELEASE = Update(inbox, "id", "read", "status", "look_at", where=_AS_READ, guard=True, receiver=sa.null()).waking()
_DELIVERED = Update(
    inbox, "id", "read", "instance_id", "ends_at", where=_AS_READ, guard=True,
    status=word("delivered"), receiver=sa.null(), match=sa.null(), variables=sa.null(),
)  # fmt: skip


def install(store: Store) -> None:
    store.keepers["message"] = inbox_rows.MessageKeeper()
    store.runners[KIND] = _run


def _run(work: Work, job: JobRow) -> None:
    if rows := work.db.rows(inbox_rows.READ, job.id):
        _deliver(work, job, Letter(*rows[0]))
    elif found := _peek(work.store, job.payload or ""):  # it began in a caller's transaction
        Claims(work, job.created_at).claim(*found)


def _deliver(work: Work, job: JobRow, letter: Letter) -> None:
    if letter.receiver is None:
        return
    work.hold(letter.receiver)
    if not (places := work.db.rows(_PLACE, letter.receiver)):
        _release(work, letter)
    elif (instance := work.instance(places[0][0])).suspended:
        suspension.park(work, job)
    else:
        execution, wait = work.waiting(instance.id, places[0][1], letter.receiver)
        runtime.resume(work, execution, wait, decode(letter.variables or "null"))
        work.add(_DELIVERED, letter.id, letter.receiver, instance.id, work.at)
        if wait.id not in work.closed:  # an event that does not interrupt takes the next message too
            claim_after_commit(work, execution, wait)


def _release(work: Work, letter: Letter) -> None:
    """Its wait has ended in some other way."""
    work.add(_RELEASE, letter.id, letter.receiver, "waiting" if work.at < letter.ends_at else "expired", work.at)


def _peek(store: Store, wait_id: str) -> tuple[Execution, Wait] | None:
    """A wait, read apart from any step, so that nothing races with its instance."""
    if not (places := store.db.rows(_PLACE, wait_id)):
        return None
    ((instance_id, segment),) = places
    return store.read(lambda work: work.find(work.instance(instance_id), segment, wait_id))


def sweep(store: Store) -> bool:
    """Look after some of the messages whose turn it is. Returns whether there were any."""

    def step(work: Work) -> bool:
        letters = [Letter(*row) for row in work.db.rows(_DUE, work.at)]
        for letter in letters:
            _look_after(work, letter)
        return bool(letters)

    return store.run(step)


def _look_after(work: Work, letter: Letter) -> None:
    look_at = work.at + min(max(3 * (work.at - letter.published_at), FIRST_PAUSE), LONGEST_PAUSE)
    if letter.receiver is None:
        if not _offer(work, letter):
            status = "waiting" if work.at < letter.ends_at else "expired"
            work.add(_PUT_OFF, letter.id, None, status, min(look_at, letter.ends_at))
    elif work.db.rows(_PLACE, letter.receiver):
        work.add(_PUT_OFF, letter.id, letter.receiver, "waiting", look_at)
    else:
        _release(work, letter)
        work.add(DROP_JOB, letter.id)


def _offer(work: Work, letter: Letter) -> bool:
    """Let a receiver of this message claim. It may take an older one, and this one's turn then comes again."""
    match = decode(letter.match or "null")
    message = Message(name=letter.name, business_key=letter.business_key, instance_id=letter.instance_id, match=match)
    receiver = next(free_receivers(work, message), None)
    found = receiver and _peek(work.store, receiver.id)
    return bool(found and claim_for(work.store, [found], min(work.at, letter.ends_at - 1)))
