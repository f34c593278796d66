from pathlib import Path

import pytest

from bpmnkit.errors import InvalidInput, ModelError
from bpmnkit.limits import Limits
from bpmnkit.parser import read_sources
from tests.bpmn import line, model

XML = model(line())
YAML = "id: p\nelements:\n  - {id: s, type: startEvent}\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_folder_gives_its_models_in_order_and_nothing_else(tmp_path):
    models = {
        "a.BPMN": XML,
        "b/c.bpmn20.xml": XML,
        "b/d.xml": XML,
        "broken.json": b'{"elements": [{"type": "startEvent"',
        "e.yml": YAML.encode("utf-16"),
    }
    others = {"._a.bpmn": b"\0", ".git/f.bpmn": XML, "pom.xml": b"<project/>", "s.yaml": b"steps: []", "t.json": b"{"}
    write(tmp_path, models | others)
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    assert read_sources(tmp_path) == [(str(tmp_path / name), content) for name, content in models.items()]


def test_a_named_file_is_read_once_whatever_it_is_called(tmp_path):
    write(tmp_path, {"a.bpmn": XML, "b.txt": XML})
    found = read_sources(tmp_path / "b.txt", str(tmp_path / "a.bpmn"), tmp_path, XML)
    assert [Path(name).name for name, _ in found] == ["b.txt", "a.bpmn", "<bytes>"]


def test_a_missing_file_gets_a_suggestion(tmp_path):
    write(tmp_path, {"expense.bpmn": XML})
    with pytest.raises(InvalidInput, match=r"did you mean 'expense\.bpmn'"):
        read_sources(tmp_path / "expnse.bpmn")


@pytest.mark.parametrize(("source", "message"), [(XML.decode(), "encode"), (["a.bpmn"], "not as list"), ("", "empty")])
def test_what_is_no_source_is_refused(source, message):
    with pytest.raises(InvalidInput, match=message):
        read_sources(source)


def test_a_folder_without_models_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"no \.bpmn file"):
        read_sources(tmp_path)


def test_a_file_past_the_limit_is_refused(tmp_path):
    write(tmp_path, {"a.bpmn": XML})
    with pytest.raises(ModelError, match="limit of 10 bytes"):
        read_sources(tmp_path, limits=Limits(model_bytes=10))
