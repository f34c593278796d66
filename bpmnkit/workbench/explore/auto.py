"""One unattended play, along a way that ends well if there is one."""

from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.explore.flights import Flight, Flights
from bpmnkit.workbench.explore.search import MOST_ELEMENTS
from bpmnkit.workbench.explore.strategies import Choices, Frontier, Tape
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.scenarios.format import Scenario

REHEARSALS = 30


def play_unattended(bench: Bench, base: Scenario) -> Play:
    """It is rehearsed with stand-ins in memory, so that the bench's handlers and database see just one play."""
    with Bench(bench.project, most_elements=MOST_ELEMENTS) as stage:
        best = _rehearse(Flights(stage, base))
    return Flights(bench, base).pilot(Choices(best.choices.tape), best.guesses).play


def _rehearse(flights: Flights) -> Flight:
    tape: Tape = ()
    frontier, choices, flown = Frontier(), Choices(), []
    for _ in range(REHEARSALS):
        *_, flight = flights.learning(choices)
        if flight.has_ended and flight.fault is None:
            return flight
        flown.append(flight)
        frontier.extend(flight.choices, len(tape), promising=False)
        if not frontier:
            break
        tape, choices = frontier.next()
    return flown[0]
