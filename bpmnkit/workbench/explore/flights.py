"""Unattended plays on one bench, which learn from each other what values the model needs."""

from collections.abc import Iterator
from typing import NamedTuple

from bpmnkit.workbench import trail
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.explore.guesses import Guesses
from bpmnkit.workbench.explore.inputs import Inputs
from bpmnkit.workbench.explore.judging import Judge, Verdict
from bpmnkit.workbench.explore.pilot import Pilot
from bpmnkit.workbench.explore.strategies import Choices
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.project import Ref
from bpmnkit.workbench.scenarios.format import Scenario

MOST_REPAIRS = 200


class Flight(NamedTuple):
    """What is kept of a play."""

    choices: Choices
    guesses: Guesses
    scenario: Scenario
    path: list[str]  # with what a failed last step had passed
    reached: set[Ref]
    has_ended: bool
    fault: Fault | None
    verdict: Verdict

    @property
    def key(self) -> object:
        """The same for all plays that meet one fault."""
        fault = self.fault
        return fault and (fault.kind, fault.subject, None if fault.kind == "endless loop" else fault.element)


class Flights:
    def __init__(self, bench: Bench, base: Scenario) -> None:
        self._bench, self._base = bench, base
        self._inputs = {id: Inputs(process) for id, process in bench.processes.items()}
        self._judge = Judge(bench, self._inputs)
        self._most_steps = 40 + 2 * sum(len(process.elements) for process in bench.processes.values())
        self.guesses = Guesses(self._inputs[base.process or ""])
        self.count = 0

    def learning(self, choices: Choices) -> Iterator[Flight]:
        """A play, and the same one again for as long as it stumbles over a value that can be bettered."""
        for _ in range(MOST_REPAIRS):
            yield (flight := self.fly(choices, self.guesses))
            if flight.verdict.guesses is None:
                return
            self.guesses, choices = flight.verdict.guesses, choices.again()

    def fly(self, choices: Choices, guesses: Guesses) -> Flight:
        pilot = self.pilot(choices, guesses)
        play, marks = pilot.play, self._bench.trail
        verdict = self._judge.verdict(pilot)
        path, has_ended = trail.path([*marks.kept, *marks.undone]), play.id is not None and not play.active
        flight = Flight(choices, guesses, play.recording(), path, play.reached, has_ended, play.fault, verdict)
        play.abandon()
        return flight

    def pilot(self, choices: Choices, guesses: Guesses) -> Pilot:
        """One that has flown."""
        self.count += 1
        pilot = Pilot(self._bench, self._base, self._inputs, guesses, choices)
        pilot.fly(self._most_steps)
        return pilot
