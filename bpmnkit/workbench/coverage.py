"""Which elements and flows were reached."""

from collections.abc import Iterable, Iterator

from bpmnkit.model import Compensate, Process
from bpmnkit.workbench.names import title
from bpmnkit.workbench.project import Ref


class Coverage:
    def __init__(self, processes: Iterable[Process] = ()) -> None:
        self.elements: dict[Ref, str] = {}  # each with its title
        self.flows: dict[Ref, str] = {}
        self._implied: dict[Ref, Ref] = {}
        self._ends: dict[Ref, list[Ref]] = {}
        self._seen: set[Ref] = set()
        for process in processes:
            self.include(process)

    def include(self, process: Process) -> None:
        for element in process.elements.values():
            if "#" not in element.id:  # else the parser made it up for a draft
                self.elements[process.file, element.id] = title(element)
                for flow in element.outgoing:
                    self._ends[process.file, flow.id] = [(process.file, flow.source), (process.file, flow.target)]
                    self.flows[process.file, flow.id] = f"{title(element)} -> {title(process.elements[flow.target])}"
        self._implied |= {(process.file, a): (process.file, b) for a, b in _implications(process)}

    def add(self, refs: Iterable[Ref]) -> bool:
        """Whether any of them is new."""
        before, reached = len(self._seen), set(refs)
        self._seen |= reached | {self._implied[ref] for ref in reached if ref in self._implied}
        return len(self._seen) > before

    @property
    def all(self) -> dict[Ref, str]:
        return self.elements | self.flows

    @property
    def visited(self) -> set[Ref]:
        return self._seen & self.all.keys()

    @property
    def missed(self) -> dict[Ref, str]:
        return {ref: name for ref, name in self.all.items() if ref not in self._seen}

    def percent(self, of: dict[Ref, str] | None = None) -> float:
        counted = self.all if of is None else of
        return 100 * len(self._seen & counted.keys()) / len(counted) if counted else 100.0

    def __str__(self) -> str:
        """Rounded down, so that 100% means that nothing was missed."""
        elements, flows = (f"{len(self._seen & each.keys())} of {len(each)}" for each in (self.elements, self.flows))
        return f"{int(self.percent())}% ({elements} elements, {flows} flows)"

    def lines(self, most: int = 20) -> list[str]:
        """A flow that was missed is named only if both of its ends were reached."""
        several = len({file for file, _ in self.all}) > 1
        told = {ref: name for ref, name in self.missed.items() if self._seen.issuperset(self._ends.get(ref, ()))}
        missed = [f"{file}: " * several + name + f" [{id}]" * (name != id) for (file, id), name in told.items()]
        more = [f"  and {len(missed) - most} more"] * (len(missed) > most)
        return [f"Coverage: {self}", *(f"  not reached: {each}" for each in missed[:most]), *more]


def _implications(process: Process) -> Iterator[tuple[str, str]]:
    """No token enters a compensation boundary event: it counts when its handler runs."""
    for element in process.elements.values():
        for id in element.boundary_events:
            if element.compensation_handler and isinstance(process.elements[id].event, Compensate):
                yield element.compensation_handler, id
