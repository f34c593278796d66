"""/job"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from bpmnkit import Engine
from bpmnkit.records import Job
from bpmnkit.server.auth import AnyCaller
from bpmnkit.server.camunda.forms import Listing, Retries, date_text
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
    with_retries_left: bool = False
    active: bool = False
    suspended: bool = False

    def run(self, engine: Engine) -> Sequence[Job]:
        find = partial(
            engine.jobs.list,
            instance_id=self.process_instance_id,
            definition_id=self.process_definition_id,
            process=self.process_definition_key,
            element_id=self.activity_id or self.failed_activity_id,
            kind="timer" if self.timers else None,
            status="failed" if self.no_retries_left else None,
        )
        return self.select(
            find,
            _ORDERS,
            with_exception=lambda job: job.failures > 0,
            failed_activity_id=lambda job: job.failures > 0 and job.element_id == self.failed_activity_id,
            with_retries_left=lambda job: job.retries > 0,
            active=lambda job: job.status != "suspended",
            suspended=lambda job: job.status == "suspended",
        )


@router.get("")
def list_jobs(engine: TheEngine, query: Annotated[JobQuery, Query()]) -> Response:
    return reply([_job(job) for job in query.run(engine)])


@router.get("/count")
def count_jobs(engine: TheEngine, query: Annotated[JobQuery, Query()]) -> Response:
    return reply({"count": len(query.unpaged().run(engine))})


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
