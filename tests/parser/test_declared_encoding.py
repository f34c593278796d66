import pytest

from bpmnkit.parser import parse
from tests.bpmn import line, model, user_task


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_declares_utf_16_is_read_as_it_was_saved(encoding):
    text = '<?xml version="1.0" encoding="utf-16"?>' + model(line(user_task("t", 'name="Prüfen"'))).decode()
    assert parse(text.encode(encoding)).processes[0].elements["t"].name == "Prüfen"
