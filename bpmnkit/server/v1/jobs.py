"""Jobs and incidents."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, BaseModel, Field

from bpmnkit.records import Incident, IncidentGroup, Job, JobGroup
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.routing import Given, OperatorRoute, optional, reply
from bpmnkit.server.site import TheEngine
from bpmnkit.server.v1.common import Count, Data, Page, Paging, Span, Why, page

router = APIRouter(route_class=OperatorRoute, tags=["Jobs"])


class Filters(Given):
    instance_id: str | None = None
    process: str | None = None
    version: Count | None = None
    definition_id: str | None = None
    element_id: str | None = None
    kind: str | None = None
    error_type: str | None = None
    error: str | None = Field(default=None, description="A part of the message.")


class IncidentQuery(Filters, Paging):
    pass


class JobQuery(IncidentQuery):
    status: Literal["ready", "scheduled", "leased", "suspended", "failed"] | None = None


class Retry(Why):
    retries: Count = 1


class DelayedRetry(Retry):
    delay: Span = timedelta(0)


class BulkRetry(Filters, Retry):
    spread: Span = timedelta(0)


class JobChange(Why):
    due_at: AwareDatetime | None = None
    priority: int | None = None


class Place(Why):
    process: str
    element_id: str


class Counted(BaseModel):
    count: int


@router.get("/jobs", response_model=Page[Job])
def list_jobs(engine: TheEngine, query: Annotated[JobQuery, Query()]) -> Response:
    return page(engine.jobs.list, query)


@router.get("/jobs/stats", response_model=Data[JobGroup])
def get_job_stats(engine: TheEngine, query: Annotated[Filters, Query()]) -> Response:
    return reply({"data": engine.jobs.stats(**dict(query))})


@router.post("/jobs/suspend")
def suspend_jobs(engine: TheEngine, caller: AnyCaller, body: Place) -> Counted:
    """Hold back an element's jobs, present and future."""
    return Counted(count=engine.jobs.suspend(**body.by(caller)))


@router.post("/jobs/resume")
def resume_jobs(engine: TheEngine, caller: AnyCaller, body: Place) -> Counted:
    return Counted(count=engine.jobs.resume(**body.by(caller)))


@router.get("/jobs/{id}")
def get_job(engine: TheEngine, id: str) -> Job:
    return engine.jobs.get(id)


@router.patch("/jobs/{id}")
def update_job(engine: TheEngine, caller: AnyCaller, id: str, body: JobChange) -> Job:
    return engine.jobs.update(id, **body.by(caller))


@router.post("/jobs/{id}/run", status_code=204)
def run_job(engine: TheEngine, id: str) -> None:
    """Run it now, due or not. A failure costs an attempt, and is a 422."""
    engine.jobs.run(id)


@router.post("/jobs/{id}/retry", status_code=204)
def retry_job(
    engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[DelayedRetry, optional(DelayedRetry)]
) -> None:
    engine.jobs.retry(id, **body.by(caller))


@router.get("/incidents", response_model=Page[Incident])
def list_incidents(engine: TheEngine, query: Annotated[IncidentQuery, Query()]) -> Response:
    return page(engine.incidents.list, query)


@router.get("/incidents/groups", response_model=Data[IncidentGroup])
def list_incident_groups(engine: TheEngine, query: Annotated[Filters, Query()]) -> Response:
    return reply({"data": engine.incidents.groups(**dict(query))})


@router.post("/incidents/retry")
def retry_incidents(engine: TheEngine, caller: AnyCaller, body: BulkRetry) -> Counted:
    """Retry all that match, evenly over `spread`."""
    return Counted(count=engine.incidents.retry_all(**body.by(caller)))


@router.get("/incidents/{id}")
def get_incident(engine: TheEngine, id: str) -> Incident:
    return engine.incidents.get(id)


@router.post("/incidents/{id}/retry", status_code=204)
def retry_incident(engine: TheEngine, caller: AnyCaller, id: str, body: Annotated[Retry, optional(Retry)]) -> None:
    engine.incidents.retry(id, **body.by(caller))
