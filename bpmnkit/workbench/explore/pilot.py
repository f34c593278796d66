"""Plays once from start to end, and leaves each choice to a strategy."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from bpmnkit.model import Element, Error, Process
from bpmnkit.workbench import moves, routes
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.explore.guesses import Guesses
from bpmnkit.workbench.explore.inputs import Inputs, Option
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.scenarios.format import Answer, ElementId, Scenario, Step
from bpmnkit.workbench.stand_ins import Question
from bpmnkit.workbench.variables import asked

Label = tuple[Hashable, ...]  # the process, the element, and what is done there
Choose = Callable[[Sequence[Label]], int]  # the first label is the usual choice


class Pilot:
    """`base` says which process to play, and has the variables that are to stay as they are."""

    def __init__(self, bench: Bench, base: Scenario, inputs: Mapping[str, Inputs], guesses: Guesses, choose: Choose):
        self._bench, self._base, self._inputs, self._choose = bench, base, inputs, choose
        self.guesses = guesses
        self.guessed: set[str] = set()
        self.decided: dict[str, Any] = {}
        self.is_bold = False
        """Whether it has changed a variable that the application would likely have left alone."""
        self.has_consulted = False
        """Whether a person or a service has had the chance to set variables."""

    def fly(self, most_steps: int) -> None:
        scenario = self._opening(self._bench.processes[self._base.process or ""])
        self.play = play = Play(self._bench, scenario, self._answer, most_jobs=most_steps * 5)
        play.start()
        while play.fault is None and len(play.steps) < most_steps and (step := self._move()):
            play.do(step)

    def _opening(self, process: Process) -> Scenario:
        starts = sorted(process.root.start_events, key=lambda id: id != process.initial)
        start = self._base.start or starts[self._choose([(process.id, id, "start") for id in starts])]
        guessed = {name: self._guess(name) for name in self.guesses.starting}
        variables = guessed | self._variables(process, process.elements[start]) | self._base.variables
        return replace(self._base, start=None if start == process.initial else ElementId(start), variables=variables)

    def _move(self) -> Step | None:
        possible = [move for move in moves.moves(self.play) if move[0].verb != "retry"]
        if not possible:
            return None
        step, process = possible[self._choose([(p.id, step.element, step.verb, step.name) for step, p in possible])]
        element = process.elements[step.element or ""]
        if step.verb in ("wait-for", "escalate"):
            return step
        self.has_consulted = True
        variables = self._variables(process, _catcher(process, element, step.name) if step.name else element)
        return moves.as_message(self.play, replace(step, variables=variables))

    def _answer(self, question: Question) -> Answer:
        process, element, answers = question.process, question.element, moves.answers(self.play, question)
        answer = answers[self._choose([(process.id, question.key, repr(each)) for each in answers])]
        if question.kind in ("flow", "value") or answer.waits:
            return answer
        self.has_consulted = True
        variables = self._variables(process, _catcher(process, element, answer.error) if answer.error else element)
        return replace(answer, returns=variables or None)

    def _variables(self, process: Process, element: Element) -> dict[str, Any]:
        """All that the element declares, and one of the options for each group of conditions ahead."""
        inputs = self._inputs[process.id]
        variables = {name: self._guess(name) for name in (*self._not_passed_in(inputs), *_declared(element))}
        for number, options in enumerate(inputs.groups(element)):
            if all(name in self.decided and name not in variables for name in options[0].variables):
                options = [Option({}), *(option for option in options if option.variables)]
            option = options[self._choose([(process.id, element.id, number, repr(each)) for each in options])]
            self._note(option, asked(element))
            variables |= option.variables
        shown_only = {field.id for field in element.form.fields} - set(asked(element)) if element.form else set()
        return {name: value for name, value in variables.items() if name not in {*self._base.variables, *shown_only}}

    def _not_passed_in(self, inputs: Inputs) -> list[str]:
        """The start's variables do not reach a called process, so its own services must give them."""
        is_called = inputs.process.id != self._base.process
        wanted = (name for name in self.guesses.starting if is_called and name in inputs.variables.readers)
        return [name for name in wanted if name not in self.decided]

    def _note(self, option: Option, declared: list[str]) -> None:
        changes = any(
            self.decided.get(name, value) != value for name, value in option.variables.items() if name not in declared
        )
        self.is_bold |= option.overrules or changes
        self.decided |= option.variables

    def _guess(self, name: str) -> Any:
        self.guessed.add(name)
        return self.guesses.value(name)


def _declared(element: Element) -> list[str]:
    """Under the names by which they are submitted."""
    renamed = (element.user_task.data_outputs or {}) if element.user_task else {}
    return [*renamed, *(name for name in asked(element) if name not in renamed.values())]


def _catcher(process: Process, element: Element, code: str) -> Element:
    catchers = routes.catchers(process, element, Error)
    return next((each for each in catchers if routes.code_of(each) in (None, code)), element)
