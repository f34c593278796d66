"""Putting the application together."""

from collections.abc import Collection
from importlib.metadata import version

from fastapi import FastAPI

from bpmnkit import Engine
from bpmnkit.server import problems
from bpmnkit.server.gate import Gate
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
    app = FastAPI(title="bpmnkit", version=version("bpmnkit"), openapi_url=None)
    app.add_middleware(Gate, Site(engine, authenticate, hosts, max_body_bytes))
    for kind in (*problems.EXPECTED, Exception):
        app.add_exception_handler(kind, problems.respond)
    return app
