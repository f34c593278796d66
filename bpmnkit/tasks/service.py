"""`engine.tasks`: the work that people do.

Each change takes an `Actor`, a plain user id for whom the application acts, or nobody for the application itself.
It returns the task as it has left it.
"""

import builtins
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, Unpack

from bpmnkit import runtime
from bpmnkit.actor import Actor
from bpmnkit.checks import check_count, check_key, check_type
from bpmnkit.errors import BpmnError, Conflict, InvalidInput
from bpmnkit.persistence import flags, listing
from bpmnkit.tasks import application, endings, events, lifecycle
from bpmnkit.tasks.access import Who
from bpmnkit.tasks.contracts import Command
from bpmnkit.tasks.desk import tell_listeners
from bpmnkit.tasks.feed import Feed
from bpmnkit.tasks.filters import Filters
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.reading import TaskReader
from bpmnkit.tasks.records import Task, TaskEvent
from bpmnkit.tasks.requests import Options, Request, checked_text, checked_user
from bpmnkit.tasks.submissions import Variables
from bpmnkit.tasks.webhooks import Webhook

Subscriber = TypeVar("Subscriber", bound=Callable[[TaskEvent], object])


class Tasks(TaskReader):
    # Assignment

    def claim(self, id: str, actor: Actor | str, **options: Unpack[Options]) -> Task:
        user, request = _named(actor), self._request("claim", actor, **options)
        return request.run(id, _edit(lambda r: lifecycle.claim(r.draft.task, user, r.at)))

    def unclaim(self, id: str, actor: Who = None, *, reason: str | None = None, **options: Unpack[Options]) -> Task:
        return self._request("unclaim", actor, reason, **options).run(
            id, _edit(lambda r: lifecycle.unclaim(r.draft.task))
        )

    def reassign(self, id: str, to: Actor | str, *, reason: str, actor: Who = None, **options: Unpack[Options]) -> Task:
        """A supervisor's act: the task is claimed for someone else, who need not be a candidate."""

        def change(request: Request) -> None:
            request.require_reason()
            lifecycle.reassign(request.draft.task, _recipient(request, to), request.at)

        return self._request("reassign", actor, reason, **options).run(id, _edit(change), _named(to))

    def delegate(
        self, id: str, to: Actor | str, *, actor: Who = None, reason: str | None = None, **options: Unpack[Options]
    ) -> Task:
        """The task is pending for the delegate alone, who completes it or resolves it back to its owner."""
        change = _edit(lambda r: lifecycle.delegate(r.draft.task, _recipient(r, to), r.user))
        return self._request("delegate", actor, reason, **options).run(id, change, _named(to))

    def resolve(self, id: str, actor: Who = None, *, reason: str | None = None, **options: Unpack[Options]) -> Task:
        change = _edit(lambda r: lifecycle.resolve(r.draft.task, r.at))
        return self._request("resolve", actor, reason, **options).run(id, change)

    def hand_over(
        self, user: str, to: Actor | str, *, reason: str, actor: Who = None, correlation_id: str | None = None
    ) -> builtins.list[Task]:
        """Put a successor in a user's place on each open task that names them, one commit to a task.

        With an `Actor`, that is each such task which they see. If one is refused, a second call does the rest.
        """

        def change(request: Request) -> None:
            request.require_reason()
            lifecycle.hand_over(request.draft.task, user, _recipient(request, to))

        handed = []
        for task in self.list(involving=_named(user), visible_to=actor if isinstance(actor, Actor) else None):
            with suppress(Conflict):  # it has ended since
                request = self._request("reassign", actor, reason, correlation_id=correlation_id)
                handed.append(request.run(task.id, _edit(change)))
        return handed

    def update(
        self, id: str, *, priority: int | None = None, due_at: datetime | None = None, actor: Who = None,
        reason: str | None = None, **options: Unpack[Options],
    ) -> Task:  # fmt: skip
        """A supervisor's act: change the priority or the due date."""

        def change(request: Request) -> None:
            if priority is not None:
                check_count("priority", priority, minimum=-(2**31))
                request.draft.task.priority = priority
            if due_at is not None:
                request.draft.task.due_at = listing.moment("due_at", due_at)

        return self._request("update", actor, reason, **options).run(id, _edit(change), priority, due_at)

    def comment(
        self, id: str, text: str = "", *, evidence: Sequence[str] = (), actor: Who = None, **options: Unpack[Options]
    ) -> Task:
        """Add a remark, references to evidence, or both."""

        def change(request: Request) -> None:
            if not (remark := checked_text("comment", text)) and not request.evidence:
                raise InvalidInput("a comment needs text or evidence")
            request.record(text=remark)

        return self._request("comment", actor, None, evidence, **options).run(id, change, text)

    # Ending

    def complete(
        self, id: str, variables: Variables = None, *, actor: Who = None, reason: str | None = None,
        evidence: Sequence[str] = (), **options: Unpack[Options],
    ) -> Task:  # fmt: skip
        request = self._request("complete", actor, reason, evidence, **options)
        return request.run(id, lambda r: endings.complete(r, variables), variables or {})

    def command(
        self, id: str, name: str, payload: object = None, *, actor: Who = None, reason: str | None = None,
        evidence: Sequence[str] = (), **options: Unpack[Options],
    ) -> Task:  # fmt: skip
        """Complete a task by one of its contract's commands."""
        check_key("the command's name", name, optional=False)
        request = self._request(f"command:{name}", actor, reason, evidence, **options)
        return request.run(id, endings.Commanding(name, payload), payload or {})

    def cancel(self, id: str, reason: str | None = None, *, actor: Who = None, **options: Unpack[Options]) -> Task:
        """End the task without moving the process. That raises an incident, whose retry offers the task again."""
        return self._request("cancel", actor, reason, **options).run(id, endings.cancel)

    def raise_error(
        self, id: str, code: str, message: str | None = None, variables: Variables = None, *, actor: Who = None,
        **options: Unpack[Options],
    ) -> Task:  # fmt: skip
        """Throw a BPMN error from the task."""
        check_key("code", code, optional=False)
        error = BpmnError(code, message, variables)
        return self._request("raise_error", actor, message, **options).run(
            id,
            lambda r: endings.throw(r, code, variables, partial(runtime.raise_error, error=error)),
            code,
            variables,
        )

    def escalate(
        self, id: str, code: str, variables: Variables = None, *, actor: Who = None, **options: Unpack[Options]
    ) -> Task:
        """Throw a BPMN escalation from the task, which stays open unless what catches it interrupts."""
        check_key("code", code, optional=False)

        def change(request: Request) -> None:
            endings.throw(request, code, variables, partial(runtime.escalate, code=code, variables=variables))

        return self._request("escalate", actor, **options).run(id, change, code, variables)

    def _request(self, action: str, who: Who, *given: Any, **options: Unpack[Options]) -> Request:
        return Request(self._store, self._desk, action, who, *given, **options)

    # The application's rules

    def set_policy(self, policy: Policy) -> None:
        check_type("the policy", policy, Policy)
        flags.ensure(self._store.db, application.POLICY)
        self._desk.policy = policy

    def define_contract(self, type: str, *commands: Command) -> None:
        """Let tasks of this type end only by these commands."""
        check_key("the task's type", type, optional=False)
        for command in commands:
            check_type("a command", command, Command)
        contract = {command.name: command for command in commands}
        if not commands or len(contract) < len(commands):
            raise InvalidInput(f"the contract of {type!r} needs commands, each with a name of its own")
        flags.ensure(self._store.db, application.RULES)
        self._desk.contracts[type] = contract

    def respect_application(self) -> None:
        """For a tool without the application's code: make what would bypass that code's rules a `Conflict`."""
        application.respect(self._store, self._desk)

    # Events

    def subscribe(self, function: Subscriber, *, name: str | None = None, types: Collection[str] = ()) -> Subscriber:
        """Call this from a job after each change commits. `name` identifies it in the outbox across restarts."""
        if not (name := name or getattr(function, "__qualname__", None)):
            raise InvalidInput("this subscriber has no name of its own; pass name=")
        events.subscribe(self._store, self._desk, name, function, types)
        return function

    def add_webhook(self, name: str, url: str, secret: str, *, types: Collection[str] = ()) -> None:
        """Post each event as JSON, signed as the Standard Webhooks specification says."""
        events.subscribe(self._store, self._desk, name, Webhook(url, secret), types)

    def republish(self, subscriber: str | None = None, **filters: Unpack[Filters]) -> int:
        """Send a `task.snapshot` of each task, ended ones too, so that a projection can be rebuilt. Counts them."""
        wanted: Filters = {"status": "all", **filters}
        count, after = 0, None
        while page := self.list(limit=500, after=after, **wanted):
            events.republish(self._store, self._desk, subscriber, page)
            count, after = count + len(page), page[-1]
        return count

    def follow(self, actor: Actor | None = None, *, limit: int = 500) -> Feed:
        """Watch what an actor may see: their own tasks, and the `limit` most urgent of the others."""
        check_type("actor", actor, Actor, type(None))
        check_count("limit", limit)
        return Feed(self, self._store, self._desk, actor, limit)


def _edit(change: Callable[[Request], None]) -> Callable[[Request], None]:
    """A change that leaves the task open, and that its listeners hear of."""

    def edit(request: Request) -> None:
        change(request)
        request.record()
        tell_listeners(request.work, request.draft)

    return edit


def _named(who: Who) -> str:
    if (user := checked_user(who)) is None:
        raise InvalidInput("name a user, by an Actor or an id")
    return user


def _recipient(request: Request, to: Actor | str) -> str:
    """An `Actor` is held against the policy now. Of a mere id, that can only be done once they act."""
    task = request.seen
    if not request.desk.in_scope(task, to):
        raise InvalidInput(f"the policy keeps task {task.id} from {_named(to)}")
    return _named(to)
