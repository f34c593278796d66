"""Where the tokens of a play have been. Unlike history, it also has the steps that failed and were rolled back."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bpmnkit.model import MISSING, Element, Environment, Evaluation, Flow, Kind, Listener, Process
from bpmnkit.workbench.project import Ref

JOINS = (Kind.PARALLEL_GATEWAY, Kind.INCLUSIVE_GATEWAY)


class Mark(NamedTuple):
    event: Literal["start", "end", "take"]
    instance_id: str
    process: Process
    at: Element | Flow


class Trail:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.kept: list[Mark] = []
        self.pending: list[Mark] = []  # of the step that is running
        self.undone: list[Mark] = []  # of the last step, if that failed

    def close_step(self, committed: bool) -> list[Mark]:
        marks, self.pending = self.pending, []
        self.kept += marks if committed else []
        self.undone = [] if committed else marks
        return marks

    def joining(self, instance_id: str) -> list[Mark]:
        """The joins at which tokens wait."""
        marks = [mark for mark in self.kept if mark.instance_id == instance_id and _is_join(mark.at)]
        ended = Counter(mark.at.id for mark in marks if mark.event == "end")
        started = Counter(mark.at.id for mark in marks if mark.event == "start")
        return list({mark.at.id: mark for mark in marks if started[mark.at.id] > ended[mark.at.id]}.values())

    def watch(self, process: Process, element: Element) -> Element:
        """The element with listeners that mark this trail, ahead of its own."""
        events: list[Any] = ["start", "end"] if _is_join(element) else ["start"]
        flows = (replace(f, listeners=(self._listener("take", process, f), *f.listeners)) for f in element.outgoing)
        listeners = (*(self._listener(event, process, element) for event in events), *element.listeners)
        return replace(element, listeners=listeners, outgoing=tuple(flows))

    def _listener(self, event: Any, process: Process, at: Element | Flow) -> Listener:
        return Listener(event=event, action=Evaluation(expression=_Marker(self, Mark(event, "", process, at))))


class _Marker(Struct):
    trail: Trail
    mark: Mark
    text: str = ""
    constant: Any = MISSING

    def __call__(self, environment: Environment, /) -> None:
        self.trail.pending.append(self.mark._replace(instance_id=environment.place.instance_id))


def _is_join(at: Element | Flow) -> bool:
    return isinstance(at, Element) and at.kind in JOINS and len(at.incoming) > 1


def path(marks: Iterable[Mark]) -> list[str]:
    """The elements in the order of entry, without the start events that the parser made up for a draft."""
    return [mark.at.id for mark in marks if mark.event == "start" and "#" not in mark.at.id]


def refs(marks: Iterable[Mark]) -> list[Ref]:
    """A flow's target counts as reached, even if it then waits for its job or has nothing to repeat for."""
    found = []
    for _, _, process, at in marks:
        found += [(process.file, id) for id in ((at.id, at.target) if isinstance(at, Flow) else (at.id,))]
    return list(dict.fromkeys(found))
