"""One run of many files of scenarios."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from bpmnkit.diagram.report import Problem, Run
from bpmnkit.errors import BpmnkitError, InvalidInput, ModelError
from bpmnkit.workbench import reports
from bpmnkit.workbench.coverage import Coverage
from bpmnkit.workbench.project import File, Project
from bpmnkit.workbench.scenarios.format import Scenario
from bpmnkit.workbench.scenarios.reading import find_suites, read_suite
from bpmnkit.workbench.scenarios.running import describe, run_scenario

if TYPE_CHECKING:
    from bpmnkit import Engine


class Session:
    """Coverage counts the processes of each file's own model. What they call counts if it has scenarios too."""

    def __init__(self, paths: Sequence[Path], only: str = "", app: "Engine | None" = None, filming: bool = False):
        self._paths, self._only, self._app, self._filming = paths, only.casefold(), app, filming
        self._suites = find_suites(paths)
        self._stamps = {path: _stamp(path) for path in self._suites}
        self._problems: list[Problem] = []
        self.cases: list[reports.Case] = []
        self.coverage = Coverage()
        self.files: list[File] = []

    def run(self) -> Iterator[str]:
        """Yields what there is to say, as it goes."""
        for path in self._suites:
            yield str(path)
            self._watch(path.parent.glob("*.bpmn"))
            try:
                scenarios = read_suite(path).scenarios
            except ModelError as error:
                self._watch(Path(problem.file) for problem in error.problems)
                self.cases.append(reports.Case(str(path), Run(name=path.name, passed=False, failure=str(error))))
                yield indent(str(error), "  error: ")
                continue
            for project, scenario in scenarios:
                if self._only in scenario.name.casefold():
                    yield self._play(path, project, scenario)
        if not self.cases:
            raise InvalidInput(f"no scenario has '{self._only}' in its name")

    def _play(self, path: Path, project: Project, scenario: Scenario) -> str:
        began = time.perf_counter()
        run, reached, line, fault = run_scenario(project, scenario, self._app, self._filming)
        self.cases.append(reports.Case(str(path), run, time.perf_counter() - began))
        self.files += project.files
        self._watch(Path(file.name) for file in project.files)
        for process in project.main.model.processes:
            self.coverage.include(process)
        self.coverage.add(reached)
        if fault and not run.passed:
            self._problems.append(Problem(message=describe(fault, project), element=reports.place(fault, project)))
        if run.failure:
            return f"  FAILED {run.name} ({path}:{line})\n{indent(run.failure, ' ' * 9)}"
        return f"  passed {run.name}" + " (the model is a draft, and cannot be deployed)" * project.main.draft

    def page(self) -> str:
        title = ", ".join(dict.fromkeys(Path(file.name).name for file in self.files)) or "Scenarios"
        return reports.page(title, self.files, [case.run for case in self.cases], self._problems, self.coverage)

    def _watch(self, paths: Iterable[Path]) -> None:
        self._stamps = {path: _stamp(path) for path in paths} | self._stamps

    def has_changed(self) -> bool:
        with suppress(BpmnkitError):  # an editor may remove a file for a moment as it saves
            return find_suites(self._paths) != self._suites or any(_stamp(p) != old for p, old in self._stamps.items())
        return False


def _stamp(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None
