"""Who is calling: by an API key or a token in a header, by a session cookie, or by the host application's hook.

A browser sends cookies and Basic passwords by itself, and a hook may rest on either. So a change that relies on
one of these must come from our own origin, and with our cookie it must also carry the session's CSRF token.
"""

import hmac
from base64 import b64decode
from contextlib import suppress
from inspect import isawaitable, iscoroutinefunction
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from bpmnkit import Actor, Engine, Forbidden
from bpmnkit.server.problems import Unauthenticated
from bpmnkit.server.site import prefix_of, site_of
from bpmnkit.services.credentials import SESSION, Principal

COOKIE = "bpmnkit_session"
CSRF_FIELD, CSRF_HEADER = "csrf_token", "X-CSRF-Token"
_READING = ("GET", "HEAD", "OPTIONS")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


async def identify(request: Request) -> Principal | None:
    """The caller, if they have a valid credential. A change that another site has caused is `Forbidden`."""
    credential, is_basic = _presented(request)
    if credential and (principal := await _verify(request, credential)):
        if is_basic:
            check_origin(request)
    elif principal := await _verify(request, _session(request)):
        check_origin(request)
        await _check_csrf_token(request)
    elif principal := await _ask_host(request):
        check_origin(request)
    request.scope["bpmnkit.principal"] = principal
    return principal


async def caller(request: Request) -> Principal:
    if principal := request.scope.get("bpmnkit.principal") or await identify(request):
        return principal
    raise Unauthenticated("send a valid API key or token: in X-API-Key, as a bearer token, or as a Basic password")


async def operator(request: Request) -> Principal:
    if not (principal := await caller(request)).is_operator:
        raise Forbidden("this needs an operator's API key")
    return principal


AnyCaller = Annotated[Principal, Depends(caller)]


def _presented(request: Request) -> tuple[str, bool]:
    if key := request.headers.get("x-api-key"):
        return key.strip(), False
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2].decode().strip(), True
    return value.strip() if scheme.lower() == "bearer" else "", False


def _session(request: Request) -> str:
    cookie = request.cookies.get(COOKIE, "")
    return cookie if cookie.startswith(SESSION) else ""


async def _verify(request: Request, credential: str) -> Principal | None:
    if not credential:
        return None
    credentials = site_of(request).engine.credentials
    return credentials.recall(credential) or await run_in_threadpool(credentials.verify, credential)


async def _ask_host(request: Request) -> Principal | None:
    if (hook := site_of(request).authenticate) is None:
        return None
    answer = hook(request) if iscoroutinefunction(hook) else await run_in_threadpool(hook, request)
    found = await answer if isawaitable(answer) else answer
    if found and not isinstance(found, Actor | Principal):
        raise TypeError(f"authenticate must return an Actor, a Principal or None, not {type(found).__name__}")
    return Principal(found) if isinstance(found, Actor) else found or None


# Cross-site requests


def check_origin(request: Request) -> None:
    """Refuse a change that a page on another origin has caused. Browsers name the origin of each such request."""
    origin, relation = request.headers.get("origin"), request.headers.get("sec-fetch-site")
    if request.method in _READING or relation in ("same-origin", "none"):
        return
    if origin in (None, "file://"):  # a program; the second is Camunda Modeler's, and no web page can send it
        return
    if relation is not None or origin.partition("://")[2] != request.headers.get("host"):
        raise Forbidden("this request came from another site")


def csrf_token(request: Request) -> str:
    """What a form sends as `csrf_token`, or a script as `X-CSRF-Token`. Empty without a session."""
    session = _session(request)
    return session and hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


async def _check_csrf_token(request: Request) -> None:
    if request.method in _READING:
        return
    given: object = request.headers.get(CSRF_HEADER)
    if given is None and request.headers.get("content-type", "").startswith(_FORMS):
        given = (await request.form()).get(CSRF_FIELD)
    if not (isinstance(given, str) and given.isascii() and hmac.compare_digest(given, csrf_token(request))):
        raise Forbidden("the CSRF token is missing or wrong; reload the page")


# Sessions


async def sign_in(request: Request, response: Response, credential: str) -> None:
    """Trade an API key, a token or a sign-in code for a session, whose cookie is set on the response."""
    check_origin(request)
    session = await run_in_threadpool(site_of(request).engine.credentials.open_session, credential.strip())
    if session is None:
        raise Unauthenticated("this key, token or link is wrong, used or expired")
    secure = request.scope["scheme"] == "https"
    response.set_cookie(COOKIE, session, path=prefix_of(request) or "/", secure=secure, httponly=True, samesite="lax")


async def sign_out(request: Request, response: Response) -> None:
    """End the session in the store too, so that a copy of its cookie is worth nothing."""
    if session := _session(request):
        await run_in_threadpool(site_of(request).engine.credentials.close_session, session)
    response.delete_cookie(COOKIE, path=prefix_of(request) or "/")


def sign_in_link(engine: Engine, base_url: str, credential: str) -> str:
    """A link that signs a browser in as this key or token. It works once, within 15 minutes."""
    return f"{base_url.rstrip('/')}/enter?code={engine.credentials.create_sign_in_code(credential)}"
