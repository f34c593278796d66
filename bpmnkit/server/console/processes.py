"""The deployed processes, and where their instances are now."""

from collections import Counter

from fastapi import Response

from bpmnkit.server import auth
from bpmnkit.server.console import pages
from bpmnkit.server.console.models import Model
from bpmnkit.server.console.pages import TheVisit

router = pages.router(auth.operator)


@router.get("/processes")
def overview(visit: TheVisit) -> Response:
    engine, instances, incidents = visit.engine, Counter[str](), Counter[str]()
    for usage in engine.definitions.usage():
        instances[usage.process] += usage.instances
        incidents[usage.process] += usage.incidents
    latest = engine.definitions.list(latest=True)
    latest.sort(key=lambda one: (not incidents[one.process], (one.name or one.process).casefold()))
    return visit.show(
        "processes.html", definitions=latest, instances=instances, incidents=incidents,
        tasks=engine.tasks.count(), breached=engine.tasks.count(sla_status="breached"),
    )  # fmt: skip


@router.get("/processes/{id}")
def show(visit: TheVisit, id: str) -> Response:
    definitions, model = visit.engine.definitions, Model(visit.engine, id)
    shown = model.definition
    versions = [usage for usage in definitions.usage() if usage.process == shown.process]
    return visit.show(
        "process.html", model=model, definition=shown, activity=definitions.activity(shown.id),
        versions=sorted(versions, key=lambda usage: -usage.version),
    )  # fmt: skip


@router.post("/processes/{id}/suspend")
def suspend(visit: TheVisit, id: str) -> Response:
    visit.engine.definitions.suspend(id, actor=visit.name)
    return visit.go("processes", id, done="saved")


@router.post("/processes/{id}/resume")
def resume(visit: TheVisit, id: str) -> Response:
    visit.engine.definitions.resume(id, actor=visit.name)
    return visit.go("processes", id, done="saved")
