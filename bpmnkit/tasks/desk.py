"""What an engine knows about tasks: the application's rules, and the tasks that running steps are changing."""

from typing import TypeVar

from msgspec.structs import replace

from bpmnkit import runtime
from bpmnkit.actor import Actor
from bpmnkit.model import Element
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Wait
from bpmnkit.tasks import rows
from bpmnkit.tasks.access import Access, Who
from bpmnkit.tasks.contracts import Contract
from bpmnkit.tasks.draft import Draft
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.records import Task
from bpmnkit.tasks.selectors import Selector
from bpmnkit.tasks.state import Level, TaskState, Terms

T = TypeVar("T")


class Desk:
    def __init__(self) -> None:
        self.policy = Policy()
        self.contracts: dict[str, Contract] = {}
        self.terms: dict[Selector, Terms] = {}
        self.escalations: dict[Selector, tuple[Level, ...]] = {}
        self.subscribers: dict[str, frozenset[str]] = {}  # the types of event, by outbox topic

    def access(self, task: Task, who: Who, now: int) -> Access:
        return Access(self.policy, self.contracts.get(task.type, {}), task, who, now)

    def in_scope(self, task: Task, who: Who) -> bool:
        """Whether the policy lets them know of the task, eligible or not."""
        return not isinstance(who, Actor) or self.policy.scope(who).holds(task.type, task.attributes)

    def terms_for(self, task: TaskState) -> Terms | None:
        terms = _first(self.terms, task)
        return terms and replace(terms, levels=_first(self.escalations, task) or ())

    def draft(self, work: Work, id: str) -> Draft:
        """A stored task, for this step to change."""
        drafts = drafts_of(work)
        if id not in drafts:
            task, snapshot = rows.read(work.db, id)
            drafts[id] = Draft(task, snapshot=snapshot)
        return drafts[id]


def drafts_of(work: Work) -> dict[str, Draft]:
    if work.drafts is None:
        work.drafts = {}
    return work.drafts


def _first(rules: dict[Selector, T], task: TaskState) -> T | None:
    return next((rule for selector, rule in rules.items() if selector.holds(task.type, task.attributes)), None)


def element_of(work: Work, task: TaskState) -> Element:
    return work.definition(task.definition_id).process.elements[task.element_id]


def waiting(work: Work, draft: Draft) -> tuple[Execution, Wait]:
    """Bring in the task's instance, which makes the step race with the instance's other steps."""
    if draft.snapshot:
        work.adopt(draft.snapshot)
    return work.waiting(draft.task.instance_id, draft.task.segment, draft.task.id)


def tell_listeners(work: Work, draft: Draft) -> None:
    """Run the listeners for the change just recorded. Without any, the instance is left alone."""
    task, changed = draft.task, draft.notes[-1].facts.after
    modelled = element_of(work, task).user_task
    if not modelled or not modelled.listeners or not changed or (draft.snapshot and draft.snapshot.suspended):
        return
    for event in ("update", "assignment") if "assignee" in changed else ("update",):
        if task.id not in work.closed and any(listener.event in (event, None) for listener in modelled.listeners):
            runtime.task_event(work, *waiting(work, draft), event)
    draft.take_from_listeners(work.tasks.pop(task.id, None), work.user)
