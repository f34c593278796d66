"""`bpmnkit explore`."""

import sys
from typing import Annotated

import typer

from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.modelling import Model, ProcessId, ReportPath, SavePath, save_scenarios, say, write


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
    from bpmnkit.workbench.explore import telling
    from bpmnkit.workbench.explore.search import Budget, explore
    from bpmnkit.workbench.project import Project
    from bpmnkit.workbench.scenarios.format import Scenario

    project = Project(file, process)
    if save:
        save_scenarios(save, project, [Scenario()], trial=True)
    processes = [project.process] if process else list(project.main.model.processes)
    found = explore(project, processes, parse_variables(var), budget := Budget(seconds, plays))
    say(*telling.lines(project, found, budget))
    scenarios = [*(finding.scenario for finding in found.errors), *found.paths]
    if save and scenarios:
        save_scenarios(save, project, scenarios)
    if report:
        write(report, telling.page(project, found))
    sys.exit(1 if found.errors else 0)
