"""Playing a process by answering questions. Stepping back plays it again without the last answer."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from bpmnkit.model import Element, Process
from bpmnkit.workbench import menus, moves, trail
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.explore.inputs import Inputs
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.prompts import Back, Leave, Prompts, Reply, Terminal
from bpmnkit.workbench.scenarios.expectations import arrows
from bpmnkit.workbench.scenarios.format import Answer, ElementId, Scenario, Step
from bpmnkit.workbench.scenarios.running import describe
from bpmnkit.workbench.stand_ins import Question
from bpmnkit.workbench.wording import shown


class _Answered(NamedTuple):
    key: str
    answer: Answer


class _Opening(NamedTuple):
    """What is added to the start."""

    variables: dict[str, Any]
    start: ElementId | None = None


class Dialogue:
    def __init__(self, bench: Bench, base: Scenario, terminal: Terminal) -> None:
        self._bench, self._base, self._say = bench, base, terminal.say
        self._prompts = Prompts(terminal, lambda: self._play.variables, bench.can_replay)
        self._title = bench.project.title
        self._inputs = {id: Inputs(process) for id, process in bench.processes.items()}
        self._journal: list[Step | _Answered | _Opening] = []
        self._told: list[str] = []
        self._play = Play(bench, base)

    def run(self) -> Play:
        self._say("Type a number, or help.")
        with suppress(Leave):
            while True:
                try:
                    self._replay()
                    self._go_on()
                except Back:
                    del self._journal[-1:]
                    self._told = []
        if self._bench.trail.pending:
            self._play.is_cut_short = True
            self._bench.trail.close_step(committed=False)
        return self._play

    def _replay(self) -> None:
        self._play.abandon()
        self._bench.trail.clear()
        self._play = Play(self._bench, self._base)
        if not self._journal:
            self._open(self._play.process)
        self._play = Play(self._bench, self._scenario(), self._answer)
        steps = [entry for entry in self._journal if isinstance(entry, Step)]
        self._play.start()
        for step in steps:
            self._play.do(step)

    def _open(self, process: Process) -> None:
        starts = list(map(ElementId, process.root.start_events))
        start = starts[self._pick("How does it start?", list(map(self._title, starts))).numbers[0] if starts[1:] else 0]
        variables = self._fill(process, process.elements[start], self._base.variables)
        if variables != self._base.variables or starts[1:]:
            self._journal.append(_Opening(variables, None if start == process.initial else start))

    def _scenario(self) -> Scenario:
        scenario, script = self._base, defaultdict[str, tuple[Answer, ...]](tuple)
        for entry in self._journal:
            if isinstance(entry, _Opening):
                variables = scenario.variables | entry.variables
                scenario = replace(scenario, variables=variables, start=entry.start or scenario.start)
            elif isinstance(entry, _Answered):
                script[entry.key] += (entry.answer,)
        return replace(scenario, stand_ins=dict(script))

    def _go_on(self) -> None:
        """Returns when the play is to be repeated."""
        play = self._play
        while True:
            self._tell_path()
            if play.fault and self._mend(play.fault):
                return
            possible = moves.moves(play)
            if not possible and not play.fault:
                self._prompts.text(f"The instance is {play.status}. Enter to finish, or back: ")
                raise Leave
            self._journal.append(step := self._step(possible))
            play.do(step)

    def _mend(self, fault: Fault) -> bool:
        """A variable that is missing is given from the start, since a scenario can repeat that."""
        name, play = fault.subject or "", self._play
        can_add = name not in play.recording().variables and (self._bench.can_replay or play.id is None)
        if fault.kind == "unset variable" and can_add:
            for value in self._prompts.value(f"'{self._title(fault.element or '')}' needs a variable. {name} = "):
                self._journal.append(_Opening({name: value}))
                return True
        self._say(f"Failed: {describe(fault, self._bench.project)}")
        return False

    def _step(self, possible: list[tuple[Step, Process]]) -> Step:
        play = self._play
        task = next((step.element for step, _ in possible if step.verb == "complete"), None)
        words = ["set", "wait"] * bool(play.id) + ["error"] * bool(task)
        heading = "What happens next?" if possible else "Nothing can happen now: type back or quit."
        numbers, variables, word, rest = self._pick(heading, [menus.move(play, step) for step, _ in possible], words)
        if word == "set":
            return Step(verb="set", variables=variables)
        if word:
            return Step(verb="wait", name=rest) if word == "wait" else Step(verb="error", element=task, name=rest)
        step, process = possible[numbers[0]]
        if step.verb in ("complete", "trigger", "set"):
            variables = self._fill(process, process.elements[step.element or ""], variables)
        return moves.as_message(play, replace(step, variables=variables))

    def _answer(self, question: Question) -> Answer:
        if question.kind == "value" and not question.values:
            self._tell_path()
            answer = Answer(returns=next(iter(self._prompts.value(f"{question.name} gives: ")), None))
        else:
            answer = self._choose(question)
        self._journal.append(_Answered(question.key, answer))
        return answer

    def _choose(self, question: Question) -> Answer:
        works = question.kind in ("service", "held")
        answers = moves.answers(self._play, question) + [Answer(fails="it failed")] * (question.kind == "service")
        options = [menus.answer(question, answer) for answer in answers]
        numbers, variables, word, rest = self._pick(menus.question(question), options, ["error"] * works)
        answer = Answer(error=rest) if word else answers[numbers[0]]
        if answer.takes is not None:
            return Answer(takes=tuple(id for number in numbers for id in answers[number].takes or ()))
        if works and answer == Answer():
            return Answer(returns=self._fill(question.process, question.element, variables) or None)
        return replace(answer, returns=variables or None) if answer.error else answer

    def _fill(self, process: Process, element: Element, given: dict[str, Any]) -> dict[str, Any]:
        """Ask for what the element declares, and for what the decisions after it depend on. Enter leaves one out."""
        variables, known = dict(given), self._play.variables
        for name, values in menus.wanted(self._inputs[process.id], element).items():
            hint = "; ".join(filter(None, [values, f"now {shown(known[name])}" if name in known else ""]))
            for value in () if name in given else self._prompts.value(f"  {name}{f' ({hint})' * bool(hint)} = "):
                variables[name] = value
        return variables

    def _pick(self, heading: str, options: Sequence[str], words: Sequence[str] = ()) -> Reply:
        self._tell_path()
        return self._prompts.pick(heading, options, words)

    def _tell_path(self) -> None:
        """What was passed since the last question."""
        marks = self._bench.trail
        path = trail.path([*marks.kept, *(marks.pending or marks.undone)])
        known = len(self._told) if path[: len(self._told)] == self._told else 0
        if path[known:]:
            self._say("", "-> " * bool(known) + arrows(path[known:], self._title))
        self._told = path
