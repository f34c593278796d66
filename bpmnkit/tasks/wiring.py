"""Where tasks meet the store: the rows that each step keeps, and the jobs that tasks have."""

from functools import partial

from bpmnkit.persistence.store import Store
from bpmnkit.tasks import deadlines, endings, keeper
from bpmnkit.tasks.desk import Desk


def install(store: Store) -> Desk:
    desk = Desk()
    store.keepers["task"] = rows = keeper.TaskKeeper(desk)
    store.read_task = rows.read
    store.sealing.append(rows.seal)
    store.runners[keeper.DEADLINE] = partial(deadlines.run, desk)
    store.runners[keeper.CANCELLED] = partial(endings.offer_again, desk)
    return desk
