"""The frames of a play, for a report."""

from typing import TYPE_CHECKING

from bpmnkit.diagram.report import Frame
from bpmnkit.workbench.project import Ref
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit.workbench.play import Play

MOST_FRAMES = 100  # of one step. Each looks at the whole instance, so the rest of its jobs share one.


class Film:
    def __init__(self, play: "Play") -> None:
        self._play = play
        self.frames: list[Frame] = []
        self._transactions = 0  # in this step
        self._unshown: dict[Ref, None] = {}

    def add_transaction(self, caption: str, taken: list[Ref]) -> None:
        self._transactions += 1
        if self._transactions <= MOST_FRAMES:
            self.add(caption, taken)
        else:
            self._unshown |= dict.fromkeys(taken)

    def end_step(self) -> None:
        if self._transactions > MOST_FRAMES:
            self.add(f"and {counted(self._transactions - MOST_FRAMES, 'more job')}", list(self._unshown))
        self._transactions, self._unshown = 0, {}

    def add(self, caption: str, taken: list[Ref]) -> None:
        play = self._play
        if play.bench.is_filming:
            active = [(play.instances[wait.instance_id].file, wait.element_id) for wait in play.resting]
            active += [(mark.process.file, mark.at.id) for id in play.active for mark in play.trail.joining(id)]
            self.frames.append(
                Frame(caption=caption, time=play.now, taken=taken, active=active, variables=play.variables)
            )
