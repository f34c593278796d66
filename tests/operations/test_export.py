import csv
import io
from datetime import date, timedelta

import pytest
from lxml import etree

from bpmnkit import InvalidInput
from bpmnkit.services import export
from tests.bpmn import line, model, user_task
from tests.operations import models

XES = {"x": "http://www.xes-standard.org/"}


def rows(engine, **filters):
    file = io.StringIO(newline="")
    engine.history.export(file, "csv", **filters)
    return list(csv.DictReader(io.StringIO(file.getvalue(), newline="")))


def test_csv_has_every_event_of_the_instances_that_match(engine, monkeypatch):
    monkeypatch.setattr(export, "_INSTANCES", 2)
    monkeypatch.setattr(export, "_ROWS", 2)
    engine.deploy(model(line(user_task("a"), user_task("b"))), model(line(), id="other"))
    ids = [instance.id for instance in engine.start_many("main", [{"n": n} for n in range(5)])]
    engine.start("other")
    for _ in range(2):
        for task in engine.tasks.list()[1:]:
            engine.tasks.complete(task.id)
    expected = [(id, e.type, e.element_id or "") for id in ids for e in engine.history.list(instance_id=id)]
    assert [(row["instance_id"], row["type"], row["element_id"]) for row in rows(engine, process="main")] == expected


def test_cells_stay_text(memory):
    memory.deploy(model(line(user_task("review", 'name="@SUM(1)"'))))
    texts = ["=1+1", "+49 30", "-x", "\t=1", "  =1", "\uff1d1"]
    others = {'a,"b"\nc': 'a,"b"\nc', "\x1b[2J": "\\x1b[2J", -5: "-5", None: "null", date(2030, 1, 2): "2030-01-02"}
    memory.start(
        "main", {f"v{n}": v for n, v in enumerate([*texts, *others, ["=1"]])}, business_key="=K", started_by="@me"
    )
    found = rows(memory)
    values = [row["value"] for row in found if row["type"] == "set"]
    assert values == [*(f"'{text}" for text in texts), *others.values(), '["=1"]']
    assert [found[-1][name] for name in ("business_key", "actor", "element_name")] == ["'=K", "'@me", "'@SUM(1)"]


def test_xes_has_a_trace_of_activities_for_each_instance(engine, clock, tmp_path):
    engine.deploy(model(models.parallel("p", user_task("review", 'name="Check &amp; sign"'), user_task("file"))))
    instance = engine.start("main", business_key='<"\x01ü>')
    clock.advance(timedelta(minutes=5))
    engine.tasks.complete(engine.tasks.list(element_id="review")[0].id, actor="ann")
    engine.instances.cancel(instance.id, actor="olga")

    assert engine.history.export(tmp_path / "log.XES") == 1

    (trace,) = etree.parse(tmp_path / "log.XES").findall("x:trace", XES)
    assert trace.find("x:string[@key='business_key']", XES).get("value") == '<"\\x01ü>'
    events = [{field.get("key"): field.get("value") for field in event} for event in trace.findall("x:event", XES)]
    assert [(e["concept:name"], e["lifecycle:transition"], e.get("org:resource")) for e in events[2:]] == [
        ("Check & sign", "start", None),
        ("file", "start", None),
        ("Check & sign", "complete", "ann"),
        ("file", "ate_abort", None),
    ]
    assert events[-1]["time:timestamp"] == clock.now().isoformat(timespec="milliseconds")


def test_a_refused_export_leaves_the_file_alone(memory, tmp_path):
    (file := tmp_path / "log.csv").write_text("precious")
    for arguments in ({"format": "xlsx"}, {"status": "done"}):
        with pytest.raises(InvalidInput):
            memory.history.export(file, **arguments)
    assert file.read_text() == "precious"


def test_a_formula_after_a_semicolon_stays_text(memory):
    memory.deploy(model(line()))
    memory.start("main", {"note": "a; b;=1+1"})
    memory.history.export(file := io.StringIO())
    assert "note,a; b;'=1+1" in file.getvalue()
