"""Models that other people wrote, from ../shared. tests/conformance deploys the rest of them."""

import pytest

from bpmnkit.errors import ModelError
from bpmnkit.parser import parse


@pytest.fixture
def outcomes(shared):
    def parse_all(folder, **options):
        """Each file's number of processes, or its error."""
        root = shared / "conformance" / "models" / folder
        return {str(path.relative_to(root)): outcome(path, **options) for path in root.rglob("*") if path.is_file()}

    return parse_all


def outcome(path, **options):
    try:
        return len(parse(path.read_bytes(), path.name, **options).processes)
    except ModelError as error:
        return error


def refused(found):
    return {name: str(error) for name, error in found.items() if isinstance(error, ModelError)}


def test_camundas_test_models_parse_but_for_a_malformed_retry_cycle(outcomes):
    found = outcomes("camunda") | outcomes("generated") | outcomes("tables")
    assert len(found) > 1700
    assert list(refused(found)) == ["bpmn/async/FoxJobRetryCmdTest.testBrokenFoxJobRetryValue.bpmn20.xml"]


def test_every_modelers_export_is_a_playable_draft_unless_its_encoding_is_wrong(outcomes):
    drafts = outcomes("miwg", draft=True)
    assert all("encoding" in message for message in refused(drafts).values())
    assert 0 not in drafts.values()
    assert refused(drafts).keys() <= refused(outcomes("miwg")).keys()
