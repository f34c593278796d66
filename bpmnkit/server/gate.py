"""What every request passes first: the check of its host name, and the limit on its body."""

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bpmnkit.server import problems
from bpmnkit.server.site import Site

_DEFAULT_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


class Gate:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope["bpmnkit.site"], scope["bpmnkit.prefix"] = self._site, scope.get("root_path", "").rstrip("/")
        if refusal := self._refusal(dict(scope["headers"])):
            response = await problems.respond(Request(scope), refusal)
            await response(scope, receive, send)
        else:
            await self._app(scope, self._limited(receive), _with_default_headers(send))

    def _refusal(self, headers: dict[bytes, bytes]) -> HTTPException | None:
        """A page from elsewhere can reach loopback under a name of its own, which is why names are checked."""
        if (allowed := self._site.allowed_hosts) is not None:
            host = headers.get(b"host", b"").decode("latin-1").lower()
            if host not in allowed and host.rpartition(":")[0] not in allowed:
                return HTTPException(400, f"this server does not answer to {host!r}; name it with --allow-host")
        length = headers.get(b"content-length", b"")
        return self._too_large() if length.isdigit() and float(length) > self._site.max_body_bytes else None

    def _limited(self, receive: Receive) -> Receive:
        room = self._site.max_body_bytes

        async def counted() -> Message:
            nonlocal room
            message = await receive()
            room -= len(message.get("body", b""))
            if room < 0:
                raise self._too_large()
            return message

        return counted

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"a request's body may have up to {self._site.max_body_bytes:,} bytes")


def _with_default_headers(send: Send) -> Send:
    async def completed(message: Message) -> None:
        if message["type"] == "http.response.start":
            given = dict(headers := message.get("headers", ()))
            message["headers"] = [*headers, *(header for header in _DEFAULT_HEADERS if header[0] not in given)]
        await send(message)

    return completed
