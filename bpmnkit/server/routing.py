"""What all routes of the API share: the caller is known before the body is read, and nothing given is ignored."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import quote

import msgspec
from fastapi import Body, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.datastructures import QueryParams, UploadFile

from bpmnkit import InvalidInput, awaiting
from bpmnkit.server import auth

_NOT_MODELS = (".form", ".dmn", ".cmmn", ".html", ".js", ".groovy", ".png", ".svg")  # Camunda takes these along


class Given(BaseModel):
    """A request's body, or all of its query."""

    model_config = ConfigDict(extra="forbid")


Admit = Callable[[Request], Awaitable[object]]


def optional(body: type[Given]) -> Any:
    """Marks a body that may be left out, as in `Annotated[Claim, optional(Claim)]`."""
    return Body(default_factory=body)


class Route(APIRoute):
    """For operators and end users."""

    admit: Admit = staticmethod(auth.caller)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        query: Any = next((parameter.field_info.annotation for parameter in self.dependant.query_params), None)

        async def guarded(request: Request) -> Response:
            await enter(request, self.admit, query)
            return await handle(request)

        return guarded


class OperatorRoute(Route):
    admit = staticmethod(auth.operator)


async def enter(request: Request, admit: Admit, query: type[Given] | None = None) -> None:
    await admit(request)
    if request.scope["query_string"]:
        _check_query(request.query_params, query)
    awaiting.home.set(asyncio.get_running_loop())  # async handlers run beside the host's own code


def _check_query(given: QueryParams, query: type[Given] | None) -> None:
    """FastAPI would pass over a query that the route has no use for, and over all values of a parameter but one."""
    if query is None:
        raise unsupported("query", *given)
    for name, value in given.multi_items():
        if value != given[name] and not _takes_several(query, name):
            raise InvalidInput(f"{name}: give it only once")


def _takes_several(query: type[Given], name: str) -> bool:
    kind = query.model_fields[name].annotation if name in query.model_fields else None
    return list in map(get_origin, (kind, *get_args(kind)))


def unsupported(place: str, *names: str) -> RequestValidationError:
    return RequestValidationError([{"type": "extra_forbidden", "loc": (place, name), "msg": ""} for name in names])


to_json = msgspec.json.Encoder(enc_hook=vars).encode
"""For records, and any value that a variable can hold. pydantic would take bytes for UTF-8."""


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


async def uploads(request: Request) -> tuple[list[tuple[str, bytes]], dict[str, str]]:
    """A multipart body's files with their names, and its other fields."""
    files, fields = [], {}
    async with request.form() as form:
        for name, value in form.multi_items():
            if isinstance(value, UploadFile):
                files.append((value.filename or name, await value.read()))
            else:
                fields[name] = value
    if not files:
        raise InvalidInput("send the models as files of a multipart/form-data body, as curl -F file=@order.bpmn does")
    if others := [name for name, _ in files if name.lower().endswith(_NOT_MODELS)]:
        raise InvalidInput(f"a deployment holds only process models, so leave out {', '.join(others)}")
    return files, fields


def download(name: str, content: bytes) -> Response:
    """Never with the file's own media type: a browser would run an uploaded page as one of ours."""
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")
