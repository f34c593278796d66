"""The inbox: the tasks that the visitor may see, the most urgent first."""

from functools import partial
from typing import Any, Literal

from fastapi import Response

from bpmnkit import Actor
from bpmnkit.server import auth
from bpmnkit.server.console import pages
from bpmnkit.server.console.pages import Page, TheVisit

router = pages.router(auth.caller)

View = Literal["open", "mine", "unclaimed", "breached", "ended"]


def _views(actor: Actor | None) -> dict[str, dict[str, Any]]:
    return {
        "open": {},
        **({"mine": {"assignee": actor.id}} if actor else {}),
        "unclaimed": {"unassigned": True},
        "breached": {"sla_status": "breached"},
        "ended": {"status": ("completed", "cancelled")},
    }


@router.get("/tasks")
def inbox(
    visit: TheVisit, view: View = "open", business_key: str = "", instance_id: str = "", after: str = ""
) -> Response:
    tasks, actor, views = visit.engine.tasks, visit.actor, _views(visit.actor)
    scope = pages.given(visible_to=actor, business_key=business_key, instance_id=instance_id)
    order = "newest" if view == "ended" else "urgency"
    page = Page(partial(tasks.list, order=order, **scope, **views.get(view, {})), after)
    return visit.show(
        "inbox.html", page=page, view=view, views=views, business_key=business_key,
        counts={name: tasks.count(**scope, **filters) for name, filters in views.items() if name != "ended"},
        claimable={task.id for task in page.records if actor and "claim" in tasks.allowed_actions(task, actor)},
    )  # fmt: skip
