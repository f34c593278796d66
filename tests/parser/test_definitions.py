import json
import re
from importlib.resources import files
from pathlib import Path

import pytest

from bpmnkit.model import MISSING, Error, OutputSet
from bpmnkit.parser import parse
from bpmnkit.parser.documents import read_document
from bpmnkit.parser.structured.schema import json_schema
from tests.bpmn import job, line, model
from tests.parser.support import problem, problems, process, texts

EXPENSE = Path(__file__).with_name("expense.yaml").read_bytes()


def shape(content):
    return re.sub(r"line=\d+", "", repr(process(content)))


def test_a_user_task():
    review = process(EXPENSE).elements["review"]
    task = review.user_task
    assert (task.assignee.constant, task.due.constant) == (MISSING, "2030-03-01")
    assert [group.constant for group in task.candidate_groups] == ["managers", "finance"]
    assert texts(task.data_inputs) == {"amount": "amount", "starter": "{{session.userId}}"}
    assert task.data_outputs == {"approved": "approved", "note": "reviewNote"}
    assert task.output_sets == (OutputSet(required=("approved",), optional=("note",)),)
    assert (review.line, review.form.schema) == (5, {"type": "object", "required": ["approved"]})
    assert review.outputs_only
    assert review.outputs[1].value(None) == [1, 2.5, None, {"a": True}, ""]


def test_gateways_events_and_subprocesses():
    found = process(EXPENSE).elements
    assert [(flow.id, flow.target) for flow in found["decide"].outgoing] == [("yes", "pay"), ("no", "end")]
    assert (found["late"].event.kind, found["late"].interrupting, found["failed"].event) == ("duration", False, Error())
    assert (found["book"].children, found["book"].loop.max_active.text) == (("open", "post", "posted"), "2")
    assert (found["post"].call.inputs[0].value(None), found["post"].call.outputs[0].target) == (7, None)
    assert found["posted"].event.name.constant == "Posted"
    assert parse(EXPENSE).warnings == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_yaml_give_the_same_graph_in_any_unicode_encoding(encoding):
    as_json = json.dumps(read_document(EXPENSE).data, indent="\t")
    assert shape(as_json.encode(encoding)) == shape(EXPENSE.decode().encode(encoding)) == shape(EXPENSE)


def test_a_definition_gives_the_same_graph_as_xml():
    task = {"id": "x", "type": "serviceTask", "handler": "pay", "asyncBefore": True, "retryCycle": "R2/PT1M"}
    elements = [{"id": "start", "type": "startEvent"}, task, {"id": "end", "type": "endEvent"}]
    flows = [{"id": f"{a}-{b}", "sourceRef": a, "targetRef": b} for a, b in (("start", "x"), ("x", "end"))]
    definition = json.dumps({"id": "main", "elements": elements, "flows": flows}).encode()
    assert shape(definition) == shape(model(line(job("x", "pay", retry="R2/PT1M"))))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("assignee:", "asignee:", "7: review: 'asignee' has no meaning here (did you mean 'assignee'?)"),
        (
            "type: userTask",
            "type: usertask",
            "5: review: the type 'usertask' is not supported (did you mean 'userTask'?)",
        ),
        ("id: expense\n", "", "1: 'id' is missing"),
        ("asyncBefore: true", "asyncBefore: yes", "20: pay: 'asyncBefore' must be true or false"),
        (
            "name: Spesenprüfung",
            "versionTag: 1.10",
            "2: expense: 'versionTag' must be text or a whole number (put it in",
        ),
        ("finance]", "[finance]]", "8: review: each item of 'candidateGroups' must be text or a whole number"),
        ("{name: starter,", "{", "10: review: 'name' is missing"),
        ("[decide]", "[decid]", "17: review: there is no flow 'decid' (did you mean 'decide'?)"),
        ("[decide]", "[yes]", "17: review: the flow 'yes' is listed here, but its sourceRef is 'decide'"),
        ("2030-03-01", "01/03/2030", "5: review: '01/03/2030' is not an ISO 8601 date"),
        ("maxActive: 2", "maxActive: 2.5", "24: book: maxActive is '2.5', which is not a whole number"),
        ("P2D", "2 days", "18: late: '2 days'"),
        ("handler: payOut", "handler: payOut, topic: pay", "20: pay: 'handler' and 'topic' are both set"),
        ('"{{variables.approved == true}}"', "approved", "32: yes: the condition 'approved' is plain text"),
        ('"{{variables.manager}}"', "{{variables.manager}}", "7: a key is not text (put quotes around"),
    ],
)
def test_a_fault_is_reported_on_its_line(old, new, message):
    assert str(problem(EXPENSE.decode().replace(old, new).encode(), "a.yaml")).startswith(f"a.yaml:{message}")


def test_a_whole_number_may_have_a_point():
    assert shape(EXPENSE.replace(b"maxActive: 2", b"maxActive: 2.0")) == shape(EXPENSE)


def test_a_camunda_expression_is_plain_text_and_gets_a_warning():
    (warning,) = parse(EXPENSE.replace(b"{{variables.manager}}", b"${manager}")).warnings
    assert warning.cause == "'${manager}' is plain text in this file"


def test_all_faults_of_shape_come_at_once():
    found = problems(b'{"id": "p",\n"elements": [\n{"id": "a"},\n{"type": "task"}],\n"flow": []}')
    assert [(fault.line, fault.cause) for fault in found] == [
        (3, "'type' is missing"),
        (4, "'id' is missing"),
        (5, "'flow' has no meaning here"),
    ]


def test_the_published_schema_is_current():
    published = files("bpmnkit.parser.structured").joinpath("definition.schema.json").read_text()
    assert json.loads(published) == json.loads(json_schema()), "write json_schema() to definition.schema.json"
