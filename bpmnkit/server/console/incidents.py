"""Incidents by cause, one incident with its traceback, and retries."""

from datetime import timedelta
from functools import cache, partial
from typing import Annotated, Any

from fastapi import Depends, Form, Response

from bpmnkit import NotFound
from bpmnkit.records import Incident
from bpmnkit.server import auth
from bpmnkit.server.console import models, pages
from bpmnkit.server.console.models import Model
from bpmnkit.server.console.pages import PAGE_SIZE, Page, TheVisit, Version, Visit

router = pages.router(auth.operator)


async def _filters(
    process: str = "", version: Version = None, element_id: str = "", error_type: str = "", error: str = "",
    instance_id: str = "",
) -> dict[str, Any]:  # fmt: skip
    return pages.given(
        process=process, version=version, element_id=element_id, error_type=error_type, error=error,
        instance_id=instance_id,
    )  # fmt: skip


Filters = Annotated[dict[str, Any], Depends(_filters)]


@router.get("/incidents")
def causes(visit: TheVisit, filters: Filters, after: str = "") -> Response:
    """The causes, and once the filters leave only one, its incidents."""
    engine = visit.engine
    groups = engine.incidents.groups(**filters)
    page = Page(partial(engine.incidents.list, order="newest", **filters), after) if len(groups) == 1 else None
    ids = [incident.instance_id for incident in page.records if incident.instance_id] if page else []
    return visit.show(
        "incidents.html", groups=groups, most=PAGE_SIZE, page=page, filters=filters, titles=models.titles(engine),
        keys={instance.id: instance.business_key for instance in engine.instances.list(ids=ids)},
        model=cache(partial(Model, engine)),
    )  # fmt: skip


@router.post("/incidents/retry")
def retry_all(visit: TheVisit, filters: Filters, minutes: Annotated[int, Form(ge=0, le=1440)] = 0) -> Response:
    visit.engine.incidents.retry_all(spread=timedelta(minutes=minutes), actor=visit.name, **filters)
    return visit.go("incidents", done="retry")


@router.get("/incidents/{id}")
def show(visit: TheVisit, id: str) -> Response:
    incident = _get(visit, id)
    instance = visit.engine.instances.get(incident.instance_id) if incident.instance_id else None
    model = Model(visit.engine, incident.definition_id)
    return visit.show("incident.html", incident=incident, instance=instance, model=model)


@router.post("/incidents/{id}/retry")
def retry(visit: TheVisit, id: str) -> Response:
    instance_id = _get(visit, id).instance_id
    visit.engine.incidents.retry(id, actor=visit.name)
    return visit.go("instances", instance_id, done="retry") if instance_id else visit.go("incidents", done="retry")


def _get(visit: Visit, id: str) -> Incident:
    try:
        return visit.engine.incidents.get(id)
    except NotFound as error:
        raise NotFound(f"{error}; it may have been retried, or its instance has moved on") from None
