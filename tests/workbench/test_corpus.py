"""Models from public repositories, and as many modelling tools export them."""

from statistics import median

import pytest

from bpmnkit.workbench.explore.search import Budget, explore
from bpmnkit.workbench.project import Project


def models(shared, folder):
    return sorted(path for path in (shared / "conformance/models" / folder).rglob("*.bpmn") if path.is_file())


@pytest.mark.parametrize("folder", ["real", "miwg"])
def test_check_reads_them_all(cli, shared, folder):
    code, text = cli("check", shared / "conformance/models" / folder)
    assert code in (0, 1)
    assert int(text.splitlines()[-1].split()[0]) > 100


@pytest.mark.parametrize(("folder", "every"), [("real", 15), ("miwg", 4)])
def test_they_are_drawn_and_played_to_an_end_or_to_a_message(cli, shared, folder, every):
    played = [(cli("draw", path, "-o", "-"), cli("run", path, "--auto")) for path in models(shared, folder)[::every]]
    assert all("<svg" in drawn.text or drawn.text.startswith("error: ") for drawn, _ in played)
    assert all("Status: " in run.text or run.text.startswith("error: ") for _, run in played)
    assert sum("Status: completed" in run.text for _, run in played) > 0.8 * len(played)


def test_explore_reaches_most_of_a_usual_model(shared):
    projects = [Project(path) for path in models(shared, "real")[::60]]
    coverages = [explore(project, [project.process], {}, Budget(60, 40)).coverage for project in projects]
    assert median(coverage.percent(coverage.elements) for coverage in coverages) >= 90
