"""Models that other people wrote, from ../shared, deployed through the engine."""

import pytest
from lxml import etree

from bpmnkit import ModelError


@pytest.fixture
def refusal(memory):
    def deploy(path):
        """None if the file deploys. Any error but a `ModelError` fails the test."""
        try:
            memory.deploy((path.name, path.read_bytes()))
        except ModelError as error:
            assert all(problem.cause for problem in error.problems)
            return str(error)

    return deploy


def files(shared, folder):
    found = sorted(path for path in (shared / "conformance" / "models" / folder).rglob("*") if path.is_file())
    assert found
    return found


def is_executable(path):
    return any(process.get("isExecutable") == "true" for process in etree.parse(path).iter("{*}process"))


def test_real_models_deploy(shared, refusal):
    outcomes = {path: refusal(path) for path in files(shared, "real")}
    executable = [outcome for path, outcome in outcomes.items() if is_executable(path)]
    refused = list(filter(None, executable))
    assert len(refused) <= 0.03 * len(executable), refused


def test_every_modelers_export_deploys_or_is_refused_with_a_cause(shared, refusal):
    assert None in [refusal(path) for path in files(shared, "miwg")]


def test_every_model_that_camunda_refuses_is_refused(shared, refusal):
    assert [path.name for path in files(shared, "invalid") if not refusal(path)] == []
