"""`bpmnkit explore`."""

import sys
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.modelling import Model, ProcessId, ReportPath, SavePath, save_scenarios, say, write
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit.workbench.explore.search import Exploration, Finding
    from bpmnkit.workbench.project import Project


def command(
    file: Model,
    var: Vars = None,
    process: ProcessId = None,
    seconds: Annotated[float, typer.Option(min=0.01, max=86_400, help="Stop searching after this long.")] = 10,
    plays: Annotated[int, typer.Option(min=1, help="Stop searching after this many plays.")] = 5_000,
    save: SavePath = None,
    report: ReportPath = None,
) -> None:
    """Find paths through a model, and the faults on them. Fails if it finds an error."""
    from bpmnkit.workbench.explore.search import Budget, explore
    from bpmnkit.workbench.project import Project
    from bpmnkit.workbench.scenarios.format import Scenario

    project = Project(file, process)
    if save:
        save_scenarios(save, project, [Scenario()], trial=True)
    processes = [project.process] if process else list(project.main.model.processes)
    found = explore(project, processes, parse_variables(var), Budget(seconds, plays))
    for finding in found.findings:
        _tell(project, finding)
    errors = sum(finding.severity == "error" for finding in found.findings)
    budget = f"the budget of {seconds:g} s and {counted(plays, 'play')}"
    ending = f"{budget} ran out" if found.out_of_budget else f"it found nothing more, within {budget}"
    say(*found.coverage.lines(), f"{counted(found.plays, 'play')} in {found.seconds:.1f} s; {ending}")
    say(f"{counted(errors, 'error')}, {counted(len(found.findings) - errors, 'warning')}")
    scenarios = [*(finding.scenario for finding in found.findings if finding.severity == "error"), *found.paths]
    if save and scenarios:
        save_scenarios(save, project, scenarios)
    if report:
        write(report, _report(project, found))
    sys.exit(1 if errors else 0)


def _message(project: "Project", finding: "Finding") -> str:
    from bpmnkit.workbench.scenarios.running import describe

    return describe(finding.fault, project) + f"; {finding.remark}" * bool(finding.remark)


def _tell(project: "Project", finding: "Finding") -> None:
    from bpmnkit.workbench.routes import find
    from bpmnkit.workbench.scenarios.expectations import arrows
    from bpmnkit.workbench.scenarios.writing import suite_text

    line = find(project.processes[finding.fault.process or ""], finding.fault.element).line
    say(f"{project.main.name}:{line or 1}: {finding.severity}: {_message(project, finding)}")
    say(f"  path: {arrows(finding.path, project.title)}", "  scenario:")
    say(indent(suite_text(project, [finding.scenario]), "    "))


def _report(project: "Project", found: "Exploration") -> str:
    from bpmnkit.diagram.report import Problem
    from bpmnkit.workbench.names import title
    from bpmnkit.workbench.reports import page, place
    from bpmnkit.workbench.scenarios.running import run_scenario
    from bpmnkit.workbench.scenarios.writing import suite_text

    problems = [
        Problem(
            message=_message(project, finding),
            element=place(finding.fault, project),
            scenario=suite_text(project, [finding.scenario]),
            severity=finding.severity,
        )
        for finding in found.findings
    ]
    scenarios = [*(finding.scenario for finding in found.findings), *found.paths]
    runs = [run_scenario(project, scenario).run for scenario in scenarios]
    return page(title(project.process), [project.main], runs, problems, found.coverage)
