"""The pytest plugin. Pytest loads it in every run, so it imports the engine only when a test asks for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from bpmnkit.testing.clock import ManualClock
from bpmnkit.workbench.scenarios.files import is_scenario_file

if TYPE_CHECKING:
    import sqlalchemy as sa

    from bpmnkit import Engine
    from bpmnkit.testing.harness import Harness

_COVERAGE = "bpmnkit-coverage"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("bpmnkit")
    group.addoption("--bpmn-coverage", action="store_true", help="Report which BPMN elements and flows were reached.")
    group.addoption("--bpmn-min-coverage", type=float, metavar="PERCENT", help="Fail if fewer were reached.")
    group.addoption("--bpmn-report", type=Path, metavar="HTML", help="Write a page that shows them on the diagrams.")


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(name) for name in ("bpmn_coverage", "bpmn_min_coverage", "bpmn_report")):
        from bpmnkit.testing.tally import Tally

        config.pluginmanager.register(Tally(config), _COVERAGE)


def pytest_collect_file(parent: pytest.Collector, file_path: Path) -> pytest.Collector | None:
    if not is_scenario_file(file_path):
        return None
    from bpmnkit.testing.collection import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path, tally=parent.config.pluginmanager.get_plugin(_COVERAGE))


@pytest.fixture
def bpmn_clock() -> ManualClock:
    """A clock that moves only when it is told to."""
    return ManualClock()


@pytest.fixture
def bpmn_database(tmp_path_factory: pytest.TempPathFactory) -> "Iterator[sa.Engine]":
    """An empty SQLite file. In memory, all would share one connection, and so one transaction."""
    import sqlalchemy as sa

    database = sa.create_engine(sa.URL.create("sqlite", database=str(tmp_path_factory.mktemp("bpmn") / "test.db")))
    yield database
    database.dispose()


@pytest.fixture
def bpmn_engine(bpmn_database: "sa.Engine", bpmn_clock: ManualClock) -> "Iterator[Engine]":
    """An engine on `bpmn_database` and `bpmn_clock`. Override it to add your handlers and models."""
    from bpmnkit import Engine

    with Engine(bpmn_database, clock=bpmn_clock) as engine:
        yield engine


@pytest.fixture
def bpmn(
    request: pytest.FixtureRequest, bpmn_engine: "Engine", bpmn_clock: ManualClock, bpmn_database: "sa.Engine"
) -> "Iterator[Harness]":
    """Stand-ins, steps and assertions for `bpmn_engine`."""
    from bpmnkit.testing.harness import Harness

    yield Harness(bpmn_engine, bpmn_clock, bpmn_database)
    if tally := request.config.pluginmanager.get_plugin(_COVERAGE):
        tally.add_engine(bpmn_engine)
