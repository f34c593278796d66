"""Playing a scenario, and saying why it failed."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from bpmnkit.diagram.report import Run
from bpmnkit.errors import BpmnkitError, ModelError
from bpmnkit.workbench import actions, trail
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.play import MOST_JOBS, Play
from bpmnkit.workbench.project import Project, Ref
from bpmnkit.workbench.scenarios.expectations import Standing, arrows
from bpmnkit.workbench.scenarios.format import Scenario, Step

if TYPE_CHECKING:
    from bpmnkit import Engine


class Outcome(NamedTuple):
    run: Run
    reached: Collection[Ref]
    line: int | None  # of what failed
    fault: Fault | None = None


def run_scenario(project: Project, scenario: Scenario, app: "Engine | None" = None, filming: bool = True) -> Outcome:
    if project.errors and not scenario.draft:
        advice = "To play it as it is, add `draft: true` to the scenario."
        return _unplayed(scenario, f"the model cannot be deployed:\n{ModelError(project.errors)}\n{advice}")
    try:
        bench = Bench(project, keys=standing_in(scenario), app=app, filming=filming)
    except BpmnkitError as error:
        return _unplayed(scenario, str(error))
    with bench:
        play = Play(bench, scenario, most_jobs=MOST_JOBS)
        lines, line = _play(play, scenario)
        failure = "\n".join([*lines, *background(play)]) if lines else None
        run = Run(name=scenario.name, passed=not lines, frames=play.film.frames, failure=failure)
        return Outcome(run, set(trail.refs(play.trail.kept)), line, play.fault)


def _unplayed(scenario: Scenario, reason: str) -> Outcome:
    return Outcome(Run(name=scenario.name, passed=False, failure=reason), (), scenario.line)


def standing_in(scenario: Scenario) -> list[str]:
    """Picking an element's flows leaves its work as it is."""
    return [key for key, answers in scenario.stand_ins.items() if any(answer.takes is None for answer in answers)]


def _play(play: Play, scenario: Scenario) -> tuple[list[str], int | None]:
    """What went wrong first, and its line."""
    expectations = [step.expect for step in scenario.steps if step.expect]
    may_fail = {id for each in expectations for id in (*(each.incidents or ()), *(each.retries or ()))}
    play.start()
    if lines := _judge(play, "the start", scenario.refused, may_fail):
        return lines, scenario.line
    for step in scenario.steps:
        if lines := _do(play, step, may_fail):
            return lines, step.line
    return [], None


def _do(play: Play, step: Step, may_fail: set[str]) -> list[str]:
    if step.verb != "expect":
        play.do(step)
        if lines := _judge(play, f"`{actions.caption(step, play.bench.project)}`", step.refused, may_fail):
            return lines
    return standing(play).explain(step.expect) if step.expect else []


def _judge(play: Play, what: str, refused: str | None, may_fail: set[str]) -> list[str]:
    """A fault of the model fails the scenario, unless the scenario is about that."""
    fault = play.fault
    happened = f"happened: {describe(fault, play.bench.project) if fault else 'it succeeded'}"
    if refused is not None:
        met = fault and refused.casefold() in happened.casefold()
        return [] if met else [f"expected: {what} is refused" + f" with '{refused}'" * bool(refused), happened]
    if fault is None or (fault in play.failures and any(job.element_id in may_fail for job in play.jobs if job.error)):
        return []
    return [f"expected: {what} succeeds", happened]


def describe(fault: Fault, project: Project) -> str:
    if fault.element is None:
        return fault.message
    return f"{fault.kind} at '{project.title(fault.element)}': {fault.message}"


def standing(play: Play) -> Standing:
    return Standing(
        status=play.status,
        path=trail.path(play.trail.kept),
        waiting=[wait.element_id for wait in play.resting],
        jobs=play.jobs,
        variables=play.variables,
        title=play.bench.project.title,
    )


def background(play: Play) -> list[str]:
    first, *rest = standing(play).background()
    undone = trail.path(play.trail.undone)
    return [first, *[f"then, rolled back: {arrows(undone, play.bench.project.title)}"] * bool(undone), *rest]
