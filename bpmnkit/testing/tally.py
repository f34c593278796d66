"""Adds up what all tests of a pytest run have reached. It travels with their reports, so it works across processes."""

from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from bpmnkit import Engine
from bpmnkit.workbench import reports
from bpmnkit.workbench.coverage import Coverage
from bpmnkit.workbench.project import File, load


class Tally:
    def __init__(self, config: pytest.Config) -> None:
        self._minimum: float = config.getoption("bpmn_min_coverage") or 0
        self._report: Path | None = config.getoption("bpmn_report")
        self._unsent: list[tuple[str, bytes, list[str]]] = []
        self._files: dict[bytes, File] = {}  # by content, since a deployment does not keep a file's folder
        self._coverage = Coverage()

    def add(self, file: str, content: bytes, reached: Iterable[str]) -> None:
        self._unsent.append((Path(file).name, content, list(reached)))

    def add_engine(self, engine: Engine) -> None:
        for definition in engine.definitions.list():
            instances = engine.instances.list(definition_id=definition.id)
            events = (event for each in instances for event in engine.history.list(instance_id=each.id, values=False))
            reached = {event.element_id or "" for event in events if event.type in ("entered", "taken")}
            self.add(definition.file, engine.definitions.source(definition.id), reached)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.bpmn_reached, self._unsent = self._unsent, []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, content, reached in getattr(report, "bpmn_reached", ()):
            file = self._files.get(content) or self._include(name, content)
            self._coverage.add((file.name, id) for id in reached)

    def _include(self, name: str, content: bytes) -> File:
        is_taken = any(file.name == name for file in self._files.values())
        file = self._files[content] = load(f"{name} ({len(self._files)})" if is_taken else name, content)
        for process in file.model.processes:
            self._coverage.include(process)
        return file

    @property
    def _is_too_low(self) -> bool:
        return (self._coverage.percent() if self._files else 0) < self._minimum

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput"):
            return
        if self._is_too_low and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._report:
            self._report.parent.mkdir(parents=True, exist_ok=True)
            page = reports.page("Process coverage", self._files.values(), [], coverage=self._coverage)
            self._report.write_text(page, encoding="utf-8")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("BPMN coverage")
        for line in self._coverage.lines() if self._files else ["No scenario ran, and no test used the bpmn fixture."]:
            terminalreporter.line("".join(letter if letter.isprintable() else "?" for letter in line))
        if self._is_too_low:
            terminalreporter.line(f"Coverage is below the minimum of {self._minimum:g}%", red=True)
