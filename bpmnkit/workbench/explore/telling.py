"""What an exploration has found, as lines of text and as a page."""

from collections.abc import Iterator
from textwrap import indent

from bpmnkit.diagram.report import Problem
from bpmnkit.workbench import reports, routes
from bpmnkit.workbench.explore.search import Budget, Exploration, Finding
from bpmnkit.workbench.names import title
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.expectations import arrows
from bpmnkit.workbench.scenarios.running import describe, run_scenario
from bpmnkit.workbench.scenarios.writing import suite_text
from bpmnkit.workbench.wording import counted


def lines(project: Project, found: Exploration, budget: Budget) -> Iterator[str]:
    for finding in found.findings:
        yield from _finding(project, finding)
    yield from found.coverage.lines()
    limit = f"the budget of {budget.seconds:g} s and {counted(budget.plays, 'play')}"
    ending = f"{limit} ran out" if found.out_of_budget else f"it found nothing more, within {limit}"
    yield f"{counted(found.plays, 'play')} in {found.seconds:.1f} s; {ending}"
    yield f"{counted(len(found.errors), 'error')}, {counted(len(found.findings) - len(found.errors), 'warning')}"


def _finding(project: Project, finding: Finding) -> Iterator[str]:
    line = routes.find(project.processes[finding.fault.process or ""], finding.fault.element).line
    yield f"{project.main.name}:{line or 1}: {finding.severity}: {_message(project, finding)}"
    yield f"  path: {arrows(finding.path, project.title)}"
    yield "  scenario:"
    yield indent(suite_text(project, [finding.scenario]), "    ")


def _message(project: Project, finding: Finding) -> str:
    return describe(finding.fault, project) + f"; {finding.remark}" * bool(finding.remark)


def page(project: Project, found: Exploration) -> str:
    problems = [
        Problem(
            message=_message(project, finding),
            element=reports.place(finding.fault, project),
            scenario=suite_text(project, [finding.scenario]),
            severity=finding.severity,
        )
        for finding in found.findings
    ]
    scenarios = [*(finding.scenario for finding in found.findings), *found.paths]
    runs = [run_scenario(project, scenario).run for scenario in scenarios]
    return reports.page(title(project.process), [project.main], runs, problems, found.coverage)
