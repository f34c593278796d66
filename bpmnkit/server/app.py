"""Putting the application together."""

from collections.abc import Collection
from importlib.metadata import version

from fastapi import FastAPI

from bpmnkit import Engine
from bpmnkit.observability import metrics
from bpmnkit.server import camunda, console, problems, v1
from bpmnkit.server.gate import Gate
from bpmnkit.server.shortcut import Shortcut
from bpmnkit.server.site import Authenticate, Site

MAX_BODY_BYTES = 32_000_000


def create_app(
    engine: Engine,
    *,
    authenticate: Authenticate | None = None,
    allowed_hosts: Collection[str] | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> FastAPI:
    """The API and the console, to be served or mounted under any prefix. It starts no executor.

    `authenticate(request)` is asked about requests without a credential of ours. It returns an `Actor`, a
    `Principal`, or None to refuse.
    """
    hosts = None if allowed_hosts is None else frozenset(host.lower() for host in allowed_hosts)
    site = Site(engine, authenticate, hosts, max_body_bytes)
    metrics.enable(engine, site.metrics)
    app = FastAPI(
        title="bpmnkit",
        version=version("bpmnkit"),
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site = site
    app.add_middleware(Shortcut, endpoints=camunda.BUSIEST)
    app.add_middleware(Gate, site=site)  # the last one added comes first
    for kind in (*problems.EXPECTED, Exception):
        app.add_exception_handler(kind, problems.respond)
    _add_routes(app)
    return app


def _add_routes(app: FastAPI) -> None:
    for router in camunda.ROUTERS:
        app.include_router(router, prefix=camunda.PREFIX, include_in_schema=False)
    for router in v1.ROUTERS:
        app.include_router(router, prefix="/v1")
    for router in v1.STATUS:  # where monitors look by default
        app.include_router(router, include_in_schema=False)
    console.mount(app)
