"""One play from the command line: by hand, unattended, or just until it waits."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from bpmnkit.diagram.report import Problem, Run
from bpmnkit.workbench import actions, menus, moves, reports, trail
from bpmnkit.workbench.bench import START, Bench
from bpmnkit.workbench.dialogue import Dialogue
from bpmnkit.workbench.explore.auto import play_unattended
from bpmnkit.workbench.names import title
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.prompts import Terminal
from bpmnkit.workbench.scenarios.format import Answer, ElementId, Expectation, Scenario, Step
from bpmnkit.workbench.scenarios.running import describe
from bpmnkit.workbench.stand_ins import Question, variables_of
from bpmnkit.workbench.wording import assignments, counted

_MOST_ERRORS = 5
_MOST_STEPS = 30


def play(bench: Bench, base: Scenario, terminal: Terminal | None, auto: bool) -> Play:
    if terminal:
        return Dialogue(bench, base, terminal).run()
    if auto:
        return play_unattended(bench, base)
    passes = Counter[str]()

    def usual(question: Question) -> Answer:
        """Flows are taken in turn, so that a loop is left."""
        answers = moves.answers(played, question)
        passes[question.key] += question.kind == "flow"
        return answers[(passes[question.key] - 1) % len(answers) if question.kind == "flow" else 0]

    played = Play(bench, base, usual)
    played.start()
    return played


def notes(bench: Bench) -> Iterator[str]:
    project = bench.project
    yield f"Playing '{title(project.process)}' from {project.main.name}"
    if others := [each.id for each in project.main.model.processes if each is not project.process]:
        yield f"The file also has {', '.join(others)}; --process picks one."
    yield from (f"Called processes come from {file.name}" for file in project.files[1:])
    if project.main.draft:
        yield "It cannot be deployed, so it is played as a draft; `bpmnkit check` lists all that it lacks."
    yield from (f"  {error}" for file in project.files for error in file.errors[:_MOST_ERRORS])
    if not bench.has_app:
        yield "Handlers are stand-ins; --app MODULE:ENGINE runs your own."


def made_up(play: Play, base: Scenario) -> Iterator[str]:
    """What was done and decided without the user."""
    scenario, project = play.recording(), play.bench.project
    if given := {name: value for name, value in scenario.variables.items() if name not in base.variables}:
        yield f"Started with: {assignments(given)}"
    for key, question in play.stand_ins.asked.items():
        answers = (_outcome(question, answer) for answer in scenario.stand_ins.get(key, ()))
        yield f"Stood in for '{project.title(key)}'" + "".join(f": {each}" for each in dict.fromkeys(answers) if each)
    for step in play.steps[:_MOST_STEPS]:
        yield f"Did: {actions.caption(step, project)}" + f" with {assignments(step.variables)}" * bool(step.variables)
    if len(play.steps) > _MOST_STEPS:
        yield f"Did {counted(len(play.steps) - _MOST_STEPS, 'more step')}"


def _outcome(question: Question, answer: Answer) -> str:
    if variables_of(answer) and not answer.error:
        return assignments(variables_of(answer))
    return "" if answer == Answer() else menus.answer(question, answer)


def as_test(play: Play) -> Scenario:
    """The play as a scenario that expects what happened. One that ended in a fault fails until that is mended."""
    scenario, path = play.recording(), tuple(map(ElementId, trail.path(play.trail.kept)))
    steps, ending = scenario.steps, path[-1] if path else None
    if play.id and not play.fault and not play.is_cut_short:
        incidents = tuple(ElementId(job.element_id) for job in play.jobs if job.status == "failed")
        waiting = tuple(dict.fromkeys(ElementId(wait.element_id) for wait in play.resting))
        status = play.engine.instances.get(play.id).status
        steps += (
            Step(verb="expect", expect=Expectation(status=status, path=path, waiting=waiting, incidents=incidents)),
        )
    name = f"To {play.bench.project.title(ending)}" if ending else "The start"
    return replace(scenario, name=name, steps=steps, time=None if play.bench.start == START else play.bench.start)


def report(play: Play) -> str:
    project, fault = play.bench.project, play.fault
    failure = describe(fault, project) if fault else None
    run = Run(name=title(play.process), passed=False if fault else None, frames=play.film.frames, failure=failure)
    problems = [Problem(message=failure or "", element=reports.place(fault, project))] if fault else []
    return reports.page(title(play.process), project.files, [run], problems)
