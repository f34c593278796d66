"""Playing a model along every path that can be found within a budget."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bpmnkit.model import Process
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.coverage import Coverage
from bpmnkit.workbench.explore.flights import Flight, Flights
from bpmnkit.workbench.explore.judging import Severity
from bpmnkit.workbench.explore.strategies import Choices, Frontier, Tape
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.format import ElementId, Expectation, Scenario, Step

PATIENCE = 60  # once every option has been tried, this many plays that find nothing new end the search
SHORTENING_PLAYS = 40
MOST_ELEMENTS = 1_000


class Budget(NamedTuple):
    seconds: float
    plays: int


class Finding(NamedTuple):
    severity: Severity
    fault: Fault
    remark: str
    scenario: Scenario
    path: list[str]


class Exploration(Struct, kw_only=True):
    coverage: Coverage
    findings: list[Finding] = []
    paths: list[Scenario] = []  # those that ended well and reached something new
    plays: int = 0
    seconds: float = 0
    out_of_budget: bool = False

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]


def explore(project: Project, processes: list[Process], variables: Mapping[str, Any], budget: Budget) -> Exploration:
    """The same model and budget give the same result, unless time runs out. Called processes have stand-ins."""
    result, began = Exploration(coverage=Coverage(processes)), time.monotonic()
    with Bench(project, alone=True, most_elements=MOST_ELEMENTS) as bench:
        for number, process in enumerate(processes):
            left = len(processes) - number
            seconds, plays = budget.seconds - (time.monotonic() - began), budget.plays - result.plays
            search = _Search(Flights(bench, Scenario(process=process.id, variables=dict(variables))), result, project)
            search.run(Budget(seconds / left, max(plays // left, 1)))
    result.findings.sort(key=lambda finding: finding.severity)
    result.seconds = time.monotonic() - began
    return result


class _Search:
    def __init__(self, flights: Flights, result: Exploration, project: Project) -> None:
        self._flights, self._result, self._project = flights, result, project
        self._frontier = Frontier()
        self._found: dict[object, Flight] = {}
        self._reached_well: set[object] = set()

    def run(self, budget: Budget) -> None:
        deadline, idle = time.monotonic() + budget.seconds, 0
        self._try((), Choices())
        while self._frontier and (self._frontier.has_untried or idle < PATIENCE):
            if time.monotonic() > deadline or self._flights.count >= budget.plays:
                self._result.out_of_budget = True
                break
            idle = 0 if self._try(*self._frontier.next()) else idle + (not self._frontier.has_untried)
        self._result.plays += self._flights.count
        for flight in self._found.values():
            self._result.findings.append(
                _finding(self._project, self._shortened(flight, deadline + budget.seconds / 4))
            )

    def _try(self, tape: Tape, choices: Choices) -> bool:
        """Whether it found something new."""
        is_new = False
        for flight in self._flights.learning(choices):
            is_new |= self._result.coverage.add(flight.reached)
            if flight.verdict.severity:
                is_new |= flight.key not in self._found
                self._found[flight.key] = min(self._found.get(flight.key, flight), flight, key=_rank)
        self._frontier.extend(flight.choices, len(tape), is_new)
        if flight.fault is None and flight.has_ended and not self._reached_well >= flight.reached:
            self._reached_well |= flight.reached
            self._result.paths.append(_as_test(self._project, flight, len(self._result.paths) + 1))
        return is_new

    def _shortened(self, best: Flight, deadline: float) -> Flight:
        """Leave out choices and variables, as long as the same fault still comes."""
        last = self._flights.count + SHORTENING_PLAYS
        attempts = _simpler(best)
        while self._flights.count < last and time.monotonic() < deadline and (attempt := next(attempts, None)):
            flight = self._flights.fly(Choices(attempt[0]), best.guesses.with_starting(attempt[1]))
            if flight.key == best.key and flight.verdict.severity and _rank(flight) < _rank(best):
                best, attempts = flight, _simpler(flight)
        return best


def _rank(flight: Flight) -> tuple[object, ...]:
    unusual = sum(index > 0 for _, index in flight.choices.made)
    return flight.verdict.severity, len(flight.path), len(flight.scenario.steps), unusual, len(flight.guesses.starting)


def _simpler(flight: Flight) -> Iterator[tuple[Tape, tuple[str, ...]]]:
    tape, starting = flight.choices.tape, flight.guesses.starting
    for first, label in enumerate(tape):  # a round of a loop
        yield from (
            (tape[:first] + tape[again:], starting)
            for again in range(len(tape) - 1, first, -1)
            if tape[again][:2] == label[:2]
        )
    yield from ((tape[:n] + tape[n + 1 :], starting) for n, (_, index) in enumerate(flight.choices.made) if index)
    yield from ((tape, starting[:n] + starting[n + 1 :]) for n in range(len(starting)))


def _finding(project: Project, flight: Flight) -> Finding:
    fault = flight.fault or Fault("failure", "")
    scenario = replace(flight.scenario, name=f"No {fault.kind} at {project.title(fault.element or '')}")
    return Finding(flight.verdict.severity or "warning", fault, flight.verdict.remark, scenario, flight.path)


def _as_test(project: Project, flight: Flight, number: int) -> Scenario:
    expect = Step(verb="expect", expect=Expectation(status="completed", path=tuple(map(ElementId, flight.path))))
    name = f"Path {number}" + (f", to {project.title(flight.path[-1])}" if flight.path else "")
    return replace(flight.scenario, name=name, steps=(*flight.scenario.steps, expect))
