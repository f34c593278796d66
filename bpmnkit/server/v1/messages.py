"""Messages and signals."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from bpmnkit.records import Instance
from bpmnkit.server.routing import Given, OperatorRoute, reply
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import UNREPEATABLE, Data, IdempotencyKey, Page, Paging, Span, Variables, page
from bpmnkit.services.inbox import TTL, InboxMessage

router = APIRouter(route_class=OperatorRoute, tags=["Messages"])


class Signal(Given):
    name: str
    variables: Variables | None = None


class Message(Signal):
    business_key: str | None = None
    instance_id: str | None = None
    match: Variables | None = None


class Correlation(Message):
    all: bool = False


class Publication(Message):
    message_id: str | None = None
    ttl: Span = TTL


class InboxQuery(Paging):
    status: Literal["waiting", "delivered", "expired"] | None = None
    name: str | None = None
    business_key: str | None = None
    instance_id: str | None = None
    message_id: str | None = None


class Broadcast(BaseModel):
    receivers: int


@router.post("/messages", response_model=Data[Instance], dependencies=UNREPEATABLE)
def correlate_message(engine: TheEngine, body: Correlation) -> Response:
    """Deliver a message now, and list the instances that it reached. No receiver is a 404, and several a 409."""
    return reply({"data": engine.correlate(**dict(body))})


@router.post("/inbox", response_model=InboxMessage)
def publish_message(engine: TheEngine, body: Publication, idempotency_key: IdempotencyKey = None) -> Response:
    """Deliver a message now, or keep it until its receiver waits. A repeat of its id changes nothing."""
    body.message_id = body.message_id or idempotency_key
    return reply(engine.publish(**dict(body)))


@router.get("/inbox", response_model=Page[InboxMessage])
def list_inbox(engine: TheEngine, query: Annotated[InboxQuery, Query()]) -> Response:
    return page(engine.inbox.list, query)


@router.post("/signals", dependencies=UNREPEATABLE)
def send_signal(engine: TheEngine, body: Signal) -> Broadcast:
    return Broadcast(receivers=engine.signal(body.name, body.variables))
