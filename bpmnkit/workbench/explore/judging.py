"""Telling the model's faults from those of the values that were made up for it."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from bpmnkit.model import Element, Process
from bpmnkit.workbench import routes
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.casting import Substitute
from bpmnkit.workbench.explore.guesses import Guesses
from bpmnkit.workbench.explore.inputs import Inputs
from bpmnkit.workbench.explore.pilot import Pilot
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.moves import thrown_by_called
from bpmnkit.workbench.names import title
from bpmnkit.workbench.parts import expressions, language_of
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.project import callers, mentioning
from bpmnkit.workbench.variables import reads

Severity = Literal["error", "warning"]


class Verdict(NamedTuple):
    """A warning is a fault that may be due to what was assumed of the application."""

    severity: Severity | None = None
    remark: str = ""
    guesses: Guesses | None = None  # better ones, with which to play again


class Judge:
    def __init__(self, bench: Bench, inputs: Mapping[str, Inputs]) -> None:
        self._bench, self._inputs = bench, inputs
        self._callers: dict[str, list[tuple[Process, Element]]] = {}

    def verdict(self, pilot: Pilot) -> Verdict:
        fault = pilot.play.fault
        if fault is None or fault.kind == "refusal":
            return Verdict()
        inputs = self._inputs[fault.process or ""]
        element = routes.find(inputs.process, fault.element)
        if fault.kind == "unset variable":
            return _unset(pilot, inputs, element, fault.subject or "")
        if fault.kind in ("failing expression", "failure"):
            return _failing(pilot, inputs, element, fault)
        if fault.kind == "uncaught error":
            is_made_up = fault.subject in _made_up_codes(pilot.play, fault)
            return Verdict() if is_made_up else self._uncaught(inputs.process, fault.subject or "")
        if fault.kind == "endless loop":
            return Verdict("warning", "unless the application's code ends it")
        return (
            Verdict("warning", "if the application changes variables as in this scenario")
            if pilot.is_bold
            else Verdict("error")
        )

    def _uncaught(self, process: Process, code: str) -> Verdict:
        """An error that leaves a called process is its outcome."""
        if process.id not in self._callers:
            project = self._bench.project
            self._callers[process.id] = callers(process, [project.main, *mentioning(process.id, project.neighbours)])
        caught = any(routes.is_caught(caller, call, code) for caller, call in self._callers[process.id])
        return Verdict() if caught else Verdict("error")


def _made_up_codes(play: Play, fault: Fault) -> set[str | None]:
    """The errors that were raised at the element only to see where they lead."""
    raised = {step.name for step in play.steps[-1:] if step.verb == "error"}
    raised |= {answer.error for answer in play.stand_ins.given.get(fault.element or "", ())}
    element = routes.find(play.bench.project.processes[fault.process or ""], fault.element)
    return raised - set(thrown_by_called(play, element))


def _unset(pilot: Pilot, inputs: Inputs, reader: Element, name: str) -> Verdict:
    """A variable that the model never sets is an input. One that it sets on other paths only is a fault."""
    guesses = pilot.guesses
    given = None if name in guesses.starting else guesses.with_starting([*guesses.starting, name])
    if meant := inputs.variables.meant(name):
        return Verdict("error", f"the model only sets '{meant}'", given)
    if not inputs.is_owned(name):
        return Verdict(None if given else "warning", "", given)
    writers, ahead = inputs.variables.writers[name], routes.downstream(inputs.process, reader)
    remark = f"it is set at {_titles(writers)}, but not on this path"
    if any(each.id not in ahead and reader.id in routes.downstream(inputs.process, each) for each in writers):
        return Verdict("warning" if pilot.is_bold else "error", remark, given)
    return Verdict(None if pilot.has_consulted else "warning", f"{remark}, so the start must give it", given)


def _failing(pilot: Pilot, inputs: Inputs, element: Element, fault: Fault) -> Verdict:
    involved = [element, *(inputs.process.elements[id] for id in routes.inward(element))]
    sites = [part.value for each in involved for part in expressions(each)]
    scripts = " ".join(site.text for site in sites if language_of(site))
    names = [*(name for each in involved for name in reads(each)), *(name for name in pilot.guessed if name in scripts)]
    names = [name for name in names if name in (fault.subject or name)]
    for name in names[:]:
        names += (str(source[0]) for source in inputs.sources.get(name, ()))
    given = {*pilot.guessed, *pilot.decided, *pilot.play.recording().variables, *inputs.variables.local}
    if absent := [name for name in names if name not in given and not inputs.is_owned(name)]:  # read as null
        return Verdict(guesses=pilot.guesses.with_starting([*pilot.guesses.starting, *absent]))
    if better := pilot.guesses.revised(sorted(pilot.guessed.intersection(names) - pilot.decided.keys())):
        return Verdict(guesses=better)
    made_up = scripts or {*pilot.guessed, *pilot.decided}.intersection(names) or _has_stand_in_value(inputs, names)
    return Verdict("warning", "with the values that were tried") if made_up else Verdict("error")


def _has_stand_in_value(inputs: Inputs, names: Iterable[str]) -> bool:
    writers = (writer for name in names for writer in inputs.variables.writers.get(name, ()))
    return any(isinstance(part.value, Substitute) for writer in writers for part in expressions(writer))


def _titles(elements: list[Element]) -> str:
    return " and ".join(f"'{title(element)}'" for element in elements[:2]) + " and more" * (len(elements) > 2)
