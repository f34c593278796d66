"""Housekeeping beside an executor, such as purging history whose time to live has passed."""

import threading
from collections.abc import Callable, Sequence

from bpmnkit.errors import BpmnkitError
from bpmnkit.jobs.logs import log
from bpmnkit.runtime.step import Stale

FIRST_SECONDS = 1.0
EVERY_SECONDS = 60.0
BETWEEN_BATCHES_SECONDS = 0.05  # leaves the database to live work most of the time


class Chores(threading.Thread):
    def __init__(self, chores: Sequence[Callable[[], bool]]) -> None:
        super().__init__(name="bpmnkit-chores", daemon=True)
        self.stopping = threading.Event()
        self._chores = chores

    def run(self) -> None:
        pause = FIRST_SECONDS
        while not self.stopping.wait(pause):
            pause = BETWEEN_BATCHES_SECONDS if sum(map(_more_after, self._chores)) else EVERY_SECONDS


def _more_after(chore: Callable[[], bool]) -> bool:
    try:
        return chore()
    except (BpmnkitError, Stale) as error:
        log.warning("housekeeping is put off: %s", error)
        return False
