"""The one path that every change takes: visibility, state, permission, payload, and then a single commit."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from bpmnkit.actor import Actor
from bpmnkit.checks import check_count, check_key, storable
from bpmnkit.errors import BpmnkitError, Conflict, Forbidden, InvalidInput, InvalidSubmission, NotFound
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Snapshot
from bpmnkit.tasks import audit, obligations, receipts
from bpmnkit.tasks.access import Who, missing
from bpmnkit.tasks.audit import Facts, Note
from bpmnkit.tasks.desk import Desk
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.records import Task, task_record
from bpmnkit.tasks.state import TaskState
from bpmnkit.values import encode

TEXT_CHARACTERS = 20_000
REFERENCES = 100


class Options(TypedDict, total=False):
    """What every change accepts."""

    expected_version: int | None
    idempotency_key: str | None
    correlation_id: str | None


class _Settled(Exception):
    """The request has been carried out before. Raising undoes whatever an attempt that lost to it has written."""


class Request:
    """One call by one caller. It lasts through the step's replays."""

    work: Work
    draft: Draft
    seen: Task  # as it was before the change

    def __init__(
        self, store: Store, desk: Desk, action: str, who: Who, reason: str | None = None, evidence: Sequence[str] = (),
        *, expected_version: int | None = None, idempotency_key: str | None = None, correlation_id: str | None = None,
    ) -> None:  # fmt: skip
        self.store, self.desk, self.action, self.who, self.user = store, desk, action, who, checked_user(who)
        if expected_version is not None:
            check_count("expected_version", expected_version)
        check_key("idempotency_key", idempotency_key)
        check_key("correlation_id", correlation_id)
        self.expected_version, self.key, self.correlation_id = expected_version, idempotency_key, correlation_id
        self.reason, self.evidence = checked_text("reason", reason), _references(evidence)
        self.at = store.time()  # a replay is later, but a deadline is met by when the caller asked
        self._found: tuple[TaskState, Snapshot] | None = None

    def run(self, id: str, change: Callable[["Request"], None], *arguments: Any) -> Task:
        """`arguments` are what must be the same for a repeat to count as one."""
        check_key("the task's id", id, optional=False)
        try:
            self.store.run(lambda work: self._attempt(work, id, change, arguments), self.user)
        except _Settled as settled:
            return self._record(self.store.db, settled.args[0])
        except (NotFound, Conflict, Forbidden, InvalidInput) as error:
            if self._found:
                self.deny(self._found[0], error)
            raise
        return self._record(self.store.db, self.draft.task)

    def _attempt(self, work: Work, id: str, change: Callable[["Request"], None], arguments: tuple[Any, ...]) -> None:
        work.hold(id)
        self.work, self.draft = work, (draft := self.desk.draft(work, id))
        assert draft.old and draft.snapshot
        self._found = draft.old, draft.snapshot
        self.seen = self._record(work.db, draft.task)
        self._check(key_is_taken=self.key is not None and self._look_up(self.key, arguments))
        obligations.catch_up(draft, self.at)
        change(self)

    def _look_up(self, key: str, arguments: tuple[Any, ...]) -> bool:
        request = [self.action, self.user, self.reason, self.evidence, *arguments]
        try:
            self.draft.receipt = receipts.of(key, encode("payload", request, self.store.settings.limits))
        except InvalidInput:
            self._check(key_is_taken=False)  # the payload is the last thing to be refused
            raise
        first = receipts.find(self.work.db, self.draft.task.id, self.draft.receipt)
        # The first call may have handed the task away, so a repeat needs no eligibility. The policy still binds it.
        if first and first[0] and self.desk.in_scope(self.seen, self.who):
            raise _Settled(first[1])
        return first is not None

    def _check(self, key_is_taken: bool) -> None:
        task, access = self.seen, self.desk.access(self.seen, self.who, self.at)
        if not access.sees:
            raise missing(task.id)
        if key_is_taken:
            raise Conflict(f"the idempotency key {self.key!r} was used for another request on task {task.id}")
        if self.action == "cancel" and task.status == "cancelled":
            raise access.by_permission("cancel") or _Settled(self.draft.task)
        if self.expected_version not in (None, task.version):
            raise Conflict(f"task {task.id} is at version {task.version}, not {self.expected_version}")
        if refusal := access.by_state(self.action) or access.by_permission(self.action):
            raise refusal

    def _record(self, db: Database, task: TaskState) -> Task:
        assert self._found
        return task_record(self.store, db, task, self._found[1].business_key, self._found[1].suspended)

    def _facts(self) -> Facts:
        groups = self.who.groups if isinstance(self.who, Actor) else None
        return Facts(groups, self.reason, self.evidence, self.correlation_id)

    def require_reason(self) -> None:
        if not self.reason:
            raise InvalidSubmission(f"{self.action} needs a reason", {"$reason": "is required"})

    def record(self, **details: Any) -> None:
        self.draft.record(self.action, self.user, self._facts(), **details)

    def deny(self, task: TaskState, error: BpmnkitError) -> None:
        facts = self._facts()
        facts.denied = storable(f"{type(error).__name__}: {error}"[:TEXT_CHARACTERS])
        audit.add_denial(self.store.db, audit.row(task, self.store.time(), Note(self.action, self.user, facts)))


def checked_user(who: Who) -> str | None:
    if isinstance(who, Actor):
        return who.id
    check_key("a user's id", who)
    if who is not None and not who.strip():
        raise InvalidInput("a user's id cannot be empty")
    return who


def checked_text(what: str, text: str | None) -> str | None:
    if text is None:
        return None
    if not isinstance(text, str) or len(text) > TEXT_CHARACTERS:
        raise InvalidInput(f"the {what} must be text of up to {TEXT_CHARACTERS:,} characters")
    return storable(text.strip()) or None


def _references(evidence: Sequence[str]) -> tuple[str, ...]:
    if not evidence:
        return ()
    given = [evidence] if isinstance(evidence, str) else evidence
    if not isinstance(given, list | tuple) or len(given) > REFERENCES:
        raise InvalidInput(f"evidence must be a list of up to {REFERENCES} references")
    return tuple(text for reference in given if (text := checked_text("evidence reference", reference)))
