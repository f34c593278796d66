"""Finding instances, and one instance with its diagram, variables and timeline."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Form, Response

from bpmnkit import Engine
from bpmnkit.records import HistoryEvent, Instance
from bpmnkit.server import auth
from bpmnkit.server.console import models, pages
from bpmnkit.server.console.entries import json_or_text
from bpmnkit.server.console.models import Model
from bpmnkit.server.console.pages import Page, TheVisit, Version

router = pages.router(auth.operator)

# A multi-instance may have 200,000 children and a loop as many rounds, so one instance's lists have bounds too.
_MOST_ROWS = 20
_TIMELINE_EVENTS = 100
_PATH_EVENTS = 2_000
_STATES: dict[str, dict[str, Any]] = {
    "incident": {"incident": True},
    "suspended": {"status": "active", "suspended": True},
}


async def _filters(
    process: str = "", version: Version = None, status: str = "", business_key: str = "", element_id: str = "",
    parent_id: str = "", variable: str = "", value: str = "",
) -> dict[str, Any]:  # fmt: skip
    variables = {variable.strip(): json_or_text(value.strip())} if variable.strip() else None
    return pages.given(
        process=process, version=version, business_key=business_key, element_id=element_id, parent_id=parent_id,
        variables=variables, **_STATES.get(status, {"status": status}),
    )  # fmt: skip


@router.get("/instances")
def search(visit: TheVisit, filters: Annotated[dict[str, Any], Depends(_filters)], after: str = "") -> Response:
    instances = visit.engine.instances
    page = Page(partial(instances.list, order="newest", **filters), after)
    if not page.records and (key := filters.get("business_key")) and instances.count(ids=[key]):
        return visit.go("instances", key)
    ids = [instance.id for instance in page.records]
    return visit.show(
        "instances.html", page=page, titles=models.titles(visit.engine),
        total=len(ids) if page.is_all else None if "variables" in filters else instances.count(**filters),
        troubled={instance.id for instance in instances.list(ids=ids, incident=True)},
    )  # fmt: skip


@router.get("/instances/{id}")
def show(visit: TheVisit, id: str, after: str = "") -> Response:
    engine = visit.engine
    instance, tokens = engine.instances.get(id), engine.instances.tokens(id)
    timeline = Page(partial(engine.history.list, instance_id=id, order="newest"), after, _TIMELINE_EVENTS)
    incidents = Counter[str]()
    for group in engine.incidents.groups(instance_id=id):
        incidents[group.element_id] += group.count
    return visit.show(
        "instance.html", instance=instance, model=Model(engine, instance.definition_id), tokens=tokens,
        visited=_path(engine, instance), variables=engine.instances.variables(id), timeline=timeline,
        events=_condensed(timeline.records), incident_counts=incidents,
        incidents=engine.incidents.list(instance_id=id, limit=3),
        waits=engine.instances.waits(id) if sum(tokens.values()) <= _MOST_ROWS else None,
        called=Page(partial(engine.instances.list, parent_id=id), "", _MOST_ROWS),
    )  # fmt: skip


def _path(engine: Engine, instance: Instance) -> set[str]:
    """The elements and flows that it has passed; of a very long history, those near its two ends."""
    read = partial(engine.history.list, instance_id=instance.id, values=False, limit=_PATH_EVENTS)
    events = read()
    if len(events) == _PATH_EVENTS:
        events += read(order="newest")
    return {event.element_id for event in events if event.element_id and event.type in ("entered", "taken")}


def _condensed(events: Sequence[HistoryEvent]) -> list[HistoryEvent]:
    """Without flows, and with one line for an element that was entered and completed in the same moment."""
    done = {(event.element_id, event.execution, event.at) for event in events if event.type == "completed"}
    return [
        event
        for event in events
        if event.type != "taken"
        and not (event.type == "entered" and (event.element_id, event.execution, event.at) in done)
        and not (event.element_kind == "process" and event.type in ("completed", "cancelled"))
    ]


@router.post("/instances/{id}/suspend")
def suspend(visit: TheVisit, id: str) -> Response:
    visit.engine.instances.suspend(id, actor=visit.name)
    return visit.go("instances", id, done="saved")


@router.post("/instances/{id}/resume")
def resume(visit: TheVisit, id: str) -> Response:
    visit.engine.instances.resume(id, actor=visit.name)
    return visit.go("instances", id, done="saved")


@router.post("/instances/{id}/cancel")
def cancel(visit: TheVisit, id: str, reason: Annotated[str, Form()] = "") -> Response:
    visit.engine.instances.cancel(id, reason.strip() or None, actor=visit.name)
    return visit.go("instances", id, done="saved")
