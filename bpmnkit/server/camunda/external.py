"""/external-task: what workers report."""

import asyncio

from fastapi import APIRouter, Request, Response

from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.camunda.forms import Count, Duration, Milliseconds, Parameters, Retries, span
from bpmnkit.server.camunda.variables import Variables
from bpmnkit.server.routing import OperatorRoute
from bpmnkit.server.site import TheEngine, site_of

# The JavaScript client parses whatever is marked as JSON, so an empty answer must not be.
router = APIRouter(route_class=OperatorRoute, prefix="/external-task", default_response_class=Response)


class Worker(Parameters):
    worker_id: str


class Completion(Worker):
    variables: Variables | None = None
    local_variables: Variables | None = None


class Failure(Completion):
    error_message: str = ""
    error_details: str | None = None
    retries: Count = 0
    retry_timeout: Milliseconds = 0


class BpmnError(Worker):
    error_code: str
    error_message: str | None = None
    variables: Variables | None = None


class Lock(Worker):
    lock_duration: Duration


class Extension(Worker):
    new_duration: Duration


@router.post("/{id}/complete", status_code=204)
async def complete(request: Request, id: str, body: Completion) -> Response:
    loop, external = asyncio.get_running_loop(), site_of(request).engine.external
    outcome = loop.create_future()

    def done(error: BaseException | None) -> None:
        loop.call_soon_threadsafe(_settle, outcome, error)

    external.complete_soon(id, body.variables, worker_id=body.worker_id, local=body.local_variables, done=done)
    await outcome
    return Response(status_code=204)


def _settle(outcome: asyncio.Future[None], error: BaseException | None) -> None:
    if not outcome.cancelled():
        outcome.set_exception(error) if error else outcome.set_result(None)


@router.post("/{id}/failure", status_code=204)
def fail(engine: TheEngine, id: str, body: Failure) -> None:
    engine.external.fail(
        id,
        body.error_message,
        details=body.error_details,
        retries=body.retries,
        retry_after=span(body.retry_timeout),
        variables=body.variables,
        local=body.local_variables,
        worker_id=body.worker_id,
    )


@router.post("/{id}/bpmnError", status_code=204)
def raise_error(engine: TheEngine, id: str, body: BpmnError) -> None:
    engine.external.raise_error(id, body.error_code, body.error_message, body.variables, worker_id=body.worker_id)


@router.post("/{id}/lock", status_code=204)
def lock(engine: TheEngine, id: str, body: Lock) -> None:
    engine.external.lock(id, body.worker_id, span(body.lock_duration))


@router.post("/{id}/extendLock", status_code=204)
def extend_lock(engine: TheEngine, id: str, body: Extension) -> None:
    engine.external.extend_lock(id, body.worker_id, span(body.new_duration))


@router.post("/{id}/unlock", status_code=204)
def unlock(engine: TheEngine, id: str) -> None:
    engine.external.unlock(id)


@router.put("/{id}/retries", status_code=204)
def set_retries(engine: TheEngine, caller: AnyCaller, id: str, body: Retries) -> None:
    engine.jobs.retry(engine.external.get(id).id, body.retries, actor=caller.name)
