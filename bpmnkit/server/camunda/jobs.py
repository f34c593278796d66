"""/job"""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from bpmnkit.records import Job
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.camunda.external import Retries
from bpmnkit.server.camunda.forms import Listing, date_text
from bpmnkit.server.routing import OperatorRoute, reply
from bpmnkit.server.site import TheEngine

router = APIRouter(route_class=OperatorRoute, prefix="/job")

_ORDERS = {
    "jobId": "id", "processInstanceId": "instance_id", "processDefinitionId": "definition_id",
    "processDefinitionKey": "process", "jobPriority": "priority", "jobRetries": "retries", "jobDueDate": "due_at",
}  # fmt: skip


class JobQuery(Listing):
    process_instance_id: str | None = None
    process_definition_id: str | None = None
    process_definition_key: str | None = None
    activity_id: str | None = None
    failed_activity_id: str | None = None
    timers: bool = False
    with_exception: bool = False
    no_retries_left: bool = False

    def has_failed_there(self, job: Job) -> bool:
        return job.failures > 0 and self.failed_activity_id in (None, job.element_id)


@router.get("")
def list_jobs(engine: TheEngine, query: Annotated[JobQuery, Query()]) -> Response:
    find = partial(
        engine.jobs.list,
        instance_id=query.process_instance_id,
        definition_id=query.process_definition_id,
        process=query.process_definition_key,
        element_id=query.activity_id or query.failed_activity_id,
        kind="timer" if query.timers else None,
        status="failed" if query.no_retries_left else None,
    )
    keep = query.has_failed_there if query.with_exception or query.failed_activity_id else None
    return reply([_job(job) for job in query.select(find, _ORDERS, keep)])


@router.get("/{id}")
def get_job(engine: TheEngine, id: str) -> Response:
    return reply(_job(engine.jobs.get(id)))


@router.put("/{id}/retries", status_code=204)
def set_retries(engine: TheEngine, caller: AnyCaller, id: str, body: Retries) -> None:
    engine.jobs.retry(id, body.retries, actor=caller.name)


def _job(job: Job) -> dict[str, Any]:
    return {
        "id": job.id,
        "processInstanceId": job.instance_id,
        "executionId": job.instance_id,
        "processDefinitionId": job.definition_id,
        "processDefinitionKey": job.process,
        "retries": job.retries,
        "priority": job.priority,
        "exceptionMessage": job.error,
        "failedActivityId": job.element_id if job.failures else None,
        "dueDate": date_text(job.due_at),
        "createTime": date_text(job.created_at),
        "suspended": job.status == "suspended",
        "tenantId": None,
    }
