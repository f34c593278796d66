"""Changing tasks. Each action answers with the task as it has left it."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, Response
from pydantic import AwareDatetime, Field

from bpmnkit import Actor, Forbidden, InvalidInput
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.routing import Given, Route, optional
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import IdempotencyKey, Span, Variables
from bpmnkit.server.v1.task_views import TaskView
from bpmnkit.server.v1.tasks import tagged
from bpmnkit.services.credentials import Principal
from bpmnkit.tasks.requests import Options

router = APIRouter(route_class=Route, tags=["Tasks"])

_ETAG = re.compile(r'(?:W/)?"?([0-9]{1,9})"?')  # a proxy that compresses makes it weak


async def _options(
    if_match: Annotated[str, Header(description="The task's ETag; a 409 if it has changed since.")] = "*",
    idempotency_key: IdempotencyKey = None,
    x_correlation_id: Annotated[str | None, Header(description="For the audit trail.")] = None,
) -> Options:
    if not (tag := _ETAG.fullmatch(if_match)) and if_match != "*":
        raise InvalidInput('If-Match must be the task\'s ETag, such as "3"')
    version = int(tag[1]) if tag else None
    return {"expected_version": version, "idempotency_key": idempotency_key, "correlation_id": x_correlation_id}


Headers = Annotated[Options, Depends(_options)]


class Claim(Given):
    assignee: str | None = Field(default=None, description="Needed with an API key.")


class Act(Given):
    user: str | None = Field(default=None, description="With an API key, the user for whom it acts.")


class Reasoned(Act):
    reason: str | None = None


class Transfer(Reasoned):
    assignee: str


class Completion(Reasoned):
    variables: Variables | None = None
    evidence: tuple[str, ...] = ()


class Command(Reasoned):
    payload: Variables | None = None
    evidence: tuple[str, ...] = ()


class Remark(Act):
    text: str = ""
    evidence: tuple[str, ...] = ()


class Update(Reasoned):
    priority: int | None = None
    due_at: AwareDatetime | None = None


class Escalation(Act):
    code: str
    variables: Variables | None = None


class Error(Escalation):
    message: str | None = None


class SlaChange(Act):
    reason: str


class Extension(SlaChange):
    by: Span


def _who(caller: Principal, named: str | None) -> Actor | str | None:
    if caller.actor and named not in (None, caller.actor.id):
        raise Forbidden("a user's token acts for that user alone")
    return caller.actor or named


def _action(path: str) -> Callable[[Callable[..., Response]], Any]:
    return router.post(f"/tasks/{{id}}/{path}", response_model=TaskView)


@_action("claim")
def claim_task(
    engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Annotated[Claim, optional(Claim)]
) -> Response:
    if (who := _who(caller, body.assignee)) is None:
        raise InvalidInput("assignee: an API key must name the user who claims")
    return tagged(engine.tasks.claim(id, who, **options))


@_action("unclaim")
def unclaim_task(
    engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Annotated[Reasoned, optional(Reasoned)]
) -> Response:
    return tagged(engine.tasks.unclaim(id, _who(caller, body.user), reason=body.reason, **options))


@_action("delegate")
def delegate_task(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Transfer) -> Response:
    who = _who(caller, body.user)
    return tagged(engine.tasks.delegate(id, body.assignee, actor=who, reason=body.reason, **options))


@_action("resolve")
def resolve_task(
    engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Annotated[Reasoned, optional(Reasoned)]
) -> Response:
    return tagged(engine.tasks.resolve(id, _who(caller, body.user), reason=body.reason, **options))


@_action("reassign")
def reassign_task(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Transfer) -> Response:
    who = _who(caller, body.user)
    return tagged(engine.tasks.reassign(id, body.assignee, actor=who, reason=body.reason or "", **options))


@_action("update")
def update_task(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Update) -> Response:
    return tagged(engine.tasks.update(id, **_arguments(caller, body), **options))


@_action("comments")
def comment_on_task(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Remark) -> Response:
    return tagged(engine.tasks.comment(id, **_arguments(caller, body), **options))


@_action("complete")
def complete_task(
    engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Annotated[Completion, optional(Completion)]
) -> Response:
    return tagged(engine.tasks.complete(id, **_arguments(caller, body), **options))


@_action("commands/{name}")
def command_task(
    engine: TheEngine,
    caller: AnyCaller,
    id: str,
    name: str,
    options: Headers,
    body: Annotated[Command, optional(Command)],
) -> Response:
    return tagged(engine.tasks.command(id, name, **_arguments(caller, body), **options))


@_action("cancel")
def cancel_task(
    engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Annotated[Reasoned, optional(Reasoned)]
) -> Response:
    return tagged(engine.tasks.cancel(id, **_arguments(caller, body), **options))


@_action("raise-error")
def raise_task_error(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Error) -> Response:
    return tagged(engine.tasks.raise_error(id, **_arguments(caller, body), **options))


@_action("escalate")
def escalate_task(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Escalation) -> Response:
    return tagged(engine.tasks.escalate(id, **_arguments(caller, body), **options))


@_action("sla/extend")
def extend_sla(engine: TheEngine, caller: AnyCaller, id: str, options: Headers, body: Extension) -> Response:
    engine.sla.extend(id, **_arguments(caller, body), **options)
    return tagged(engine.tasks.get(id, caller.actor))


@_action("sla/{change}")
def change_sla(
    engine: TheEngine, caller: AnyCaller, id: str, change: Literal["pause", "resume", "waive"], options: Headers,
    body: SlaChange,
) -> Response:  # fmt: skip
    getattr(engine.sla, change)(id, **_arguments(caller, body), **options)
    return tagged(engine.tasks.get(id, caller.actor))


def _arguments(caller: Principal, body: Act) -> dict[str, Any]:
    """A body's fields have the names of the verb's arguments."""
    return {name: value for name, value in body if name != "user"} | {"actor": _who(caller, body.user)}
