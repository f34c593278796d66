"""What the server says about itself."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bpmnkit.server.openapi import describe
from bpmnkit.server.routing import OperatorRoute, Route, reply
from bpmnkit.server.site import TheEngine, prefix_of, site_of

router = APIRouter(route_class=OperatorRoute, tags=["Status"])
for_users = APIRouter(route_class=Route, tags=["Status"])


@router.get("/health")
def health(engine: TheEngine) -> dict[str, str]:
    """A 503 if the database does not answer."""
    engine.definitions.list(limit=1)
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(site_of(request).metrics), media_type=CONTENT_TYPE_LATEST)


@for_users.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    return reply(describe(request.app, prefix_of(request)))
