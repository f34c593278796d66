"""A short way to the routes that workers call the most. FastAPI's own way there costs more than the step does."""

from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from typing import get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from bpmnkit.server import auth, problems
from bpmnkit.server.routing import Given, enter

Endpoint = Callable[..., Awaitable[Response]]


class Shortcut:
    """Each endpoint is an operator's POST, which takes the `request`, its `body` and the path's parameters."""

    def __init__(self, app: ASGIApp, endpoints: Mapping[str, Endpoint]) -> None:
        self._app = app
        self._ways = [(compile_path(path)[0], call, get_type_hints(call)["body"]) for path, call in endpoints.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST":
            path = scope["path"].removeprefix(scope["bpmnkit.prefix"])
            for pattern, endpoint, model in self._ways:
                if found := pattern.fullmatch(path):
                    response = await _answer(Request(scope, receive), endpoint, model, found.groupdict())
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)


async def _answer(request: Request, endpoint: Endpoint, model: type[Given], parameters: dict[str, str]) -> Response:
    try:
        await enter(request, auth.operator)
        return await endpoint(request=request, body=_parse(model, await request.body()), **parameters)
    except problems.EXPECTED as error:
        return await problems.respond(request, error)


def _parse(model: type[Given], body: bytes) -> Given:
    try:
        return model.model_validate_json(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None
