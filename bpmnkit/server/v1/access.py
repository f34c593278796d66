"""API keys, and the tokens that an application hands to its users."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from bpmnkit import Actor
from bpmnkit.server.auth import AnyCaller, csrf_token
from bpmnkit.server.routing import Given, OperatorRoute, Route, reply
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import Data, Span
from bpmnkit.services.credentials import TOKEN_TTL, ApiKey, NewApiKey

router = APIRouter(route_class=OperatorRoute, tags=["Access"])
for_users = APIRouter(route_class=Route, tags=["Access"])


class KeyRequest(Given):
    name: str


class TokenRequest(Given):
    user: str = Field(min_length=1)
    groups: tuple[str, ...] = ()
    attributes: dict[str, Any] = Field(default_factory=dict)
    may_start: tuple[str, ...] = ()
    ttl: Span = TOKEN_TTL


class Token(BaseModel):
    token: str


class Me(BaseModel):
    name: str
    operator: bool
    groups: list[str]
    may_start: list[str]
    expires_at: datetime | None
    csrf_token: str | None = Field(description="With a session's cookie, what a change must send as X-CSRF-Token.")


@for_users.get("/me")
async def who_am_i(request: Request, caller: AnyCaller) -> Me:
    return Me(
        name=caller.name,
        operator=caller.is_operator,
        groups=list(caller.actor.groups if caller.actor else ()),
        may_start=list(caller.may_start),
        expires_at=caller.expires_at,
        csrf_token=csrf_token(request) or None,
    )


@router.get("/keys", response_model=Data[ApiKey])
def list_keys(engine: TheEngine) -> Response:
    return reply({"data": engine.credentials.list_keys()})


@router.post("/keys", status_code=201)
def create_key(engine: TheEngine, body: KeyRequest) -> NewApiKey:
    """The answer is the only place where the secret is ever shown."""
    return engine.credentials.create_key(body.name)


@router.delete("/keys/{id}", status_code=204)
def revoke_key(engine: TheEngine, id: str) -> None:
    engine.credentials.revoke_key(id)


@router.post("/tokens", status_code=201)
def create_token(engine: TheEngine, body: TokenRequest) -> Token:
    actor = Actor(body.user, body.groups, body.attributes)
    return Token(token=engine.credentials.create_token(actor, may_start=body.may_start, ttl=body.ttl))


@router.delete("/tokens", status_code=204)
def revoke_tokens(engine: TheEngine) -> None:
    """End every user's tokens and sessions."""
    engine.credentials.revoke_tokens()
