"""Finding the oldest wait at an element, without reading every child of a large multi-instance."""

import sqlalchemy as sa

from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.tables.core import APART, subscriptions
from bpmnkit.persistence.wait_rows import SubscriptionKeeper
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Instance, Wait

_s = subscriptions.c
_OLDEST_APART = Query(
    sa.select(_s.segment, _s.id)
    .where(APART, _s.instance_id == param("id"), _s.element_id == param("element"))
    .order_by(_s.id)
    .limit(1),
    *("id", "element"),
)


def oldest(work: Work, instance: Instance, element_id: str) -> tuple[Execution, Wait] | None:
    """For a message, a signal or a trigger."""
    found = [
        (execution, wait)
        for execution in instance.root.walk()
        for wait in execution.waits
        if wait.element == element_id and wait.kind in SubscriptionKeeper.kinds
    ]
    if any(execution.has_children_apart for execution in instance.root.walk()):
        found += [work.waiting(instance.id, *place) for place in work.db.rows(_OLDEST_APART, instance.id, element_id)]
    return min(found, key=lambda each: each[1].id, default=None)
