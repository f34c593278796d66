"""Rules are code, so a tool that opens the store without that code would bypass them. The store remembers them."""

from bpmnkit.actor import Actor
from bpmnkit.errors import Conflict
from bpmnkit.persistence import flags
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.tasks.desk import Desk, drafts_of
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.selectors import Selector

RULES = "task rules"  # an engine has defined a contract or an SLA, or has a subscriber
POLICY = "task policy"


class RulesMissing(Conflict):
    """This engine lacks rules that the store's application has."""


def respect(store: Store, desk: Desk) -> None:
    if flags.is_set(store.db, RULES):
        store.sealing.insert(0, _refuse_changes)
    if flags.is_set(store.db, POLICY):
        desk.policy = _UnknownPolicy()


def _refuse_changes(work: Work) -> None:
    changed = (draft for draft in drafts_of(work).values() if draft.notes)
    if draft := next(changed, None):
        raise RulesMissing(
            f"this would {'change' if draft.old else 'create'} the task {draft.task.element_id} without the SLAs, "
            "contracts and subscribers of the store's application; pass --app"
        )


class _UnknownPolicy(Policy):
    def scope(self, actor: Actor) -> Selector:
        raise RulesMissing(f"only the policy of the store's application can say what {actor.id} may do; pass --app")

    supervises = scope
