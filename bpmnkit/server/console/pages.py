"""What all pages share: who is visiting, links, templates, and errors shown as pages."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import FormData

from bpmnkit import awaiting
from bpmnkit.server import auth, problems
from bpmnkit.server.console import assets, display
from bpmnkit.server.site import prefix_of, site_of
from bpmnkit.services.credentials import Principal

ROOT = "/console"
PAGE_SIZE = 50

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}
# A link names its notice by a word, so that nobody can put a sentence of their own on a page.
_NOTICES = {
    "claim": "The task is yours.",
    "unclaim": "The task is released.",
    "complete": "The task is completed.",
    "comment": "Your comment is added.",
    "delegate": "The task is delegated.",
    "resolve": "The task is back with its owner.",
    "saved": "The change is saved.",
    "retry": "The retry is queued. An incident comes back if its job fails again.",
}

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, auto_reload=False,
    trim_blocks=True,
)  # fmt: skip
_templates.filters.update(display.FILTERS)
_templates.globals.update(asset_versions=assets.VERSIONS, csrf_field=auth.CSRF_FIELD)


class Visit:
    """One request for a page."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.engine = site_of(request).engine
        self.principal: Principal | None = request.scope.get("bpmnkit.principal")
        self.actor = self.principal.actor if self.principal else None
        self.name = self.principal.name if self.principal else None
        self.csrf_token = auth.csrf_token(request)
        self.notice = _NOTICES.get(request.query_params.get("done", ""))
        self.times = display.Times(self.engine.now(), self.engine.timezone)
        self.root = quote(prefix_of(request) + ROOT)
        self.path = quote(request.scope["path"].removeprefix(prefix_of(request)).removeprefix(ROOT))

    def url(self, *segments: str, **query: object) -> str:
        return "/".join([self.root, *(quote(segment, safe="") for segment in segments)]) + _query(query)

    def here(self, **changes: object) -> str:
        """This page with other parameters, from its start unless they name a place."""
        kept = {name: value for name, value in self.request.query_params.items() if name not in ("after", "done")}
        return self.root + self.path + _query(kept | changes)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(_templates.get_template(template).render(values, visit=self), status, _HEADERS)

    def go(self, *segments: str, **query: object) -> Response:
        return RedirectResponse(self.url(*segments, **query), 303)


def _query(values: Mapping[str, object]) -> str:
    text = urlencode({name: value for name, value in values.items() if value not in (None, "")})
    return text and f"?{text}"


def given(**filters: object) -> dict[str, Any]:
    """The filters that are filled in, less stray spaces."""
    tidy = {name: value.strip() if isinstance(value, str) else value for name, value in filters.items()}
    return {name: value for name, value in tidy.items() if value}


class Page:
    """One page of a list. `fetch` is asked for one record more, which tells whether another page follows."""

    def __init__(self, fetch: Callable[..., Sequence[Any]], after: str, size: int = PAGE_SIZE) -> None:
        found = fetch(limit=size + 1, after=after or None)
        self.records = found[:size]
        self.is_first = not after
        self.next = found[size - 1].id if len(found) > size else None
        self.is_all = self.is_first and not self.next


class PageRoute(APIRoute):
    """A route whose errors are pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            awaiting.home.set(asyncio.get_running_loop())  # async handlers run beside the host's own code
            try:
                return await handle(request)
            except Exception as error:
                if not isinstance(error, problems.EXPECTED):
                    problems.log.exception("a page of the console failed")
                return _refusal(Visit(request), problems.describe(request, error))

        return answer


def _refusal(visit: Visit, problem: problems.ProblemDetails) -> Response:
    if problem.status != 401:
        return visit.show("problem.html", problem.status, problem=problem)
    tried = visit.path in ("/sign-in", "/enter")
    response = visit.show("sign_in.html", 401, error=problem.detail if tried else None, next=_wanted(visit))
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _wanted(visit: Visit) -> str:
    """Where to go after signing in."""
    if visit.path in ("/sign-in", "/enter") or visit.request.method != "GET":
        return visit.request.query_params.get("next", "")
    return visit.here()


def router(*guards: Callable[..., object], prefix: str = ROOT) -> APIRouter:
    dependencies = [Depends(guard) for guard in guards]
    return APIRouter(prefix=prefix, dependencies=dependencies, route_class=PageRoute, include_in_schema=False)


async def _visit(request: Request) -> Visit:
    return Visit(request)


async def _posted(request: Request) -> FormData:
    return await request.form(max_files=0)


TheVisit = Annotated[Visit, Depends(_visit)]
Posted = Annotated[FormData, Depends(_posted)]
Version = Annotated[int | None, Query(ge=1, lt=2**31)]
