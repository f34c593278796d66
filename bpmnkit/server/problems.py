"""Errors as RFC 9457 problem details. No traceback, and nothing about the database, reaches a caller."""

import json
import logging
from http import HTTPStatus
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from bpmnkit.errors import (
    BpmnkitError,
    Conflict,
    ExecutionError,
    Forbidden,
    InvalidInput,
    ModelError,
    NotFound,
    StoreError,
)

log = logging.getLogger("bpmnkit.server")

MEDIA_TYPE = "application/problem+json"
_DETAIL_CHARACTERS = 20_000
_FIELDS = 20
_NOT_SERVED = (
    "only a part of Camunda's API is served, and this is not in it; user tasks are at /v1/tasks, "
    "and /v1/openapi.json lists the rest"
)


class Unauthenticated(BpmnkitError):
    """The request has no valid credential."""


EXPECTED = (BpmnkitError, HTTPException, RequestValidationError, ClientDisconnect)
_STATUSES = {
    InvalidInput: 400,
    ModelError: 400,
    ClientDisconnect: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
}
# A Basic challenge would make browsers remember the key, and send it with requests that other sites cause.
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class ProblemDetails(BaseModel):
    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    detail: str


def describe(request: Request, error: Exception) -> ProblemDetails:
    """What this caller may know of an error. Whatever is held back is logged."""
    match error:
        case HTTPException(__cause__=ValueError() | RecursionError() as cause):  # FastAPI's, which names no cause
            return _problem(400, f"body: {_unreadable(cause)}")
        case HTTPException():
            return _problem(error.status_code, error.detail)
        case RequestValidationError():
            fields = [_field(found) for found in error.errors()[:_FIELDS]]
            return _problem(400, "; ".join("{field}: {detail}".format(**field) for field in fields), errors=fields)
        case ModelError():
            return _problem(400, str(error), problems=msgspec.to_builtins(error.problems))
        case ExecutionError():
            return _failed_step(request, error)
        case StoreError():
            log.error("the store failed: %s", error)
            return _problem(503, "the database is not available; try again")
    if status := next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), None):
        return _problem(status, str(error))
    return _problem(500, "the server failed; its log has the cause")


def _failed_step(request: Request, error: ExecutionError) -> ProblemDetails:
    """A handler's message may quote any variable, so only operators get it."""
    log.warning("a step failed and was rolled back: %s", error, exc_info=error.__cause__)
    principal = request.scope.get("bpmnkit.principal")
    if principal and principal.is_operator:
        return _problem(422, str(error), element_id=error.element_id, instance_id=error.instance_id)
    return _problem(422, "the process could not continue, so nothing was changed; the server's log has the cause")


def _field(error: dict[str, Any]) -> dict[str, str]:
    place = error["loc"][:1] if error["type"] == "json_invalid" else error["loc"][1:] or error["loc"]
    if error["loc"][0] == "query":  # a repeated parameter's position says nothing
        place = place[:1]
    return {"field": ".".join(map(str, place)), "detail": _fault(error)}


def _fault(error: dict[str, Any]) -> str:
    match error:
        case {"type": "extra_forbidden"}:
            return "this is not supported"
        case {"type": "json_invalid", "loc": (_, position), "ctx": {"error": cause}}:
            return f"Invalid JSON: {cause} (character {position})"
        case {"input": bytes()}:
            return "send JSON, with Content-Type: application/json"
    return str(error["msg"]).removeprefix("Value error, ")


def _unreadable(cause: BaseException) -> str:
    if isinstance(cause, RecursionError):
        return "it is nested too deeply"
    return "it is not UTF-8" if isinstance(cause, UnicodeError) else str(cause).partition(";")[0]


def _problem(status: int, detail: str, **more: Any) -> ProblemDetails:
    return ProblemDetails.model_construct(
        title=HTTPStatus(status).phrase, status=status, detail=detail[:_DETAIL_CHARACTERS], **more
    )


async def respond(request: Request, error: Exception) -> Response:
    problem = describe(request, error)
    body, media_type = dict(problem), MEDIA_TYPE
    if request.scope["path"].removeprefix(request.scope.get("bpmnkit.prefix", "")).startswith("/engine-rest"):
        body, media_type = _as_camunda(problem, error), "application/json"
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(problem.status)
    return Response(json.dumps(body), body["status"], headers, media_type)


def _as_camunda(problem: ProblemDetails, error: Exception) -> dict[str, Any]:
    """Its clients read `type` and `message`, and know a lock that is someone else's as a 400."""
    if problem.status == 409:
        problem = _problem(400, problem.detail)
    elif isinstance(error, HTTPException) and problem.status in (404, 405):
        problem = _problem(problem.status, _NOT_SERVED)
    kind = "InvalidRequestException" if problem.status == 400 else "RestException"
    return dict(problem) | {"type": kind, "message": problem.detail, "code": None}
