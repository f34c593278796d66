"""Files of scenarios, as pytest's tests."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from bpmnkit.errors import ModelError
from bpmnkit.testing.tally import Tally
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.format import Scenario
from bpmnkit.workbench.scenarios.reading import read_suite
from bpmnkit.workbench.scenarios.running import run_scenario


class ScenarioFile(pytest.File):
    def __init__(self, *, tally: Tally | None, **options: Any) -> None:
        super().__init__(**options)
        self._tally = tally

    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenarios = read_suite(self.path).scenarios
        except ModelError as error:
            raise self.CollectError(str(error)) from None
        seen = Counter[str]()
        for project, scenario in scenarios:
            seen[scenario.name] += 1
            name = scenario.name + f" ({seen[scenario.name]})" * (seen[scenario.name] > 1)
            yield ScenarioItem.from_parent(self, name=name, project=project, scenario=scenario, tally=self._tally)


class ScenarioItem(pytest.Item):
    def __init__(self, *, project: Project, scenario: Scenario, tally: Tally | None, **options: Any) -> None:
        super().__init__(**options)
        self._project, self._scenario, self._tally = project, scenario, tally

    def runtest(self) -> None:
        outcome = run_scenario(self._project, self._scenario, filming=False)
        if tally := self._tally:
            for file in self._project.files:
                tally.add(file.name, file.content, [id for name, id in outcome.reached if name == file.name])
        if outcome.run.failure:
            pytest.fail(f"{self.path.name}:{outcome.line}\n{outcome.run.failure}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._scenario.line or 1) - 1, self.name
