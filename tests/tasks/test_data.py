import json

import pytest
import yaml

from bpmnkit import Actor, InvalidInput, NotFound
from bpmnkit.tasks import Policy
from tests.bpmn import line, model, user_task
from tests.tasks.support import ALICE, HOUR, boundary, extensions, offer, start, wait

CASE = {"amount": 5, "file": "x" * 3000, "secret": "s"}
DECLARED = """<ioSpecification>
    <dataInput id="i1" name="amount"/><dataInput id="i2" name="file"/><dataInput id="i3" name="unset"/>
    <dataOutput id="o1" name="approved"/><dataOutput id="o2" name="note"/><dataOutput id="o3" name="referral"/>
    <outputSet><dataOutputRefs>o1</dataOutputRefs><dataOutputRefs>o2</dataOutputRefs>
        <optionalOutputRefs>o2</optionalOutputRefs></outputSet>
    <outputSet><dataOutputRefs>o3</dataOutputRefs></outputSet>
</ioSpecification>"""
FORM = extensions("""<camunda:formData>
    <camunda:formField id="amount" type="long">
        <camunda:validation><camunda:constraint name="min" config="1"/></camunda:validation></camunda:formField>
    <camunda:formField id="kind" type="enum" defaultValue="a"><camunda:value id="a" name="A"/></camunda:formField>
    <camunda:formField id="note" type="string">
        <camunda:validation><camunda:constraint name="required"/></camunda:validation></camunda:formField>
</camunda:formData>""")


def test_inputs_are_a_snapshot_and_all_that_an_actor_is_shown(engine):
    task = offer(engine, body=DECLARED, variables=CASE)
    engine.instances.set_variables(task.instance_id, {"amount": 6, "file": "new"})
    shown = {"amount": 5, "file": CASE["file"]}
    assert engine.tasks.get(task.id, ALICE).inputs == engine.tasks.variables(task.id, ALICE) == shown
    assert engine.tasks.variables(task.id) == {"amount": 6, "file": "new", "secret": "s"}
    engine.tasks.complete(task.id, {"approved": True})
    assert engine.tasks.variables(task.id, ALICE) == shown


def test_a_task_that_declares_nothing_shows_nothing_until_the_policy_does(memory):
    class Wider(Policy):
        def shows(self, actor, task, variable):
            return variable == "amount"

    task = offer(memory, variables=CASE)
    assert memory.tasks.variables(task.id, ALICE) == task.inputs == {}
    memory.tasks.set_policy(Wider())
    assert memory.tasks.variables(task.id, ALICE) == {"amount": 5}


def test_input_mappings_and_associations_are_inputs(memory):
    mapping = '<camunda:inputParameter name="double">${amount * 2}</camunda:inputParameter>'
    association = "<dataInputAssociation><sourceRef>data</sourceRef></dataInputAssociation>"
    body = extensions(f"<camunda:inputOutput>{mapping}</camunda:inputOutput>") + association
    task = offer(memory, body=body, variables=CASE, beside='<dataObject id="data" name="amount"/>')
    assert task.inputs == {"double": 10, "amount": 5}


def test_declared_outputs_filter_what_is_merged(memory):
    task = offer(memory, body=DECLARED, variables=CASE)
    done = memory.tasks.complete(task.id, {"approved": False, "secret": "mine", "amount": 0}, actor=ALICE)
    assert memory.instances.variables(task.instance_id) == CASE | {"approved": False}
    assert done.submitted == {"approved": False, "secret": "mine", "amount": 0}


def test_an_error_cannot_carry_variables_past_the_filter(memory):
    task = offer(memory, body=DECLARED, variables=CASE, beside=boundary("<errorEventDefinition/>"))
    with pytest.raises(InvalidInput, match="does not declare the outputs secret"):
        memory.tasks.raise_error(task.id, "E", variables={"secret": "mine"}, actor=ALICE)


def test_io_mapping_outputs_take_precedence_and_read_all_that_was_submitted(memory):
    mapping = '<bpmnkit:ioMapping><bpmnkit:output source="${approved and extra}" target="ok"/></bpmnkit:ioMapping>'
    task = offer(memory, body=extensions(mapping) + DECLARED)
    memory.tasks.complete(task.id, {"approved": True, "extra": True}, actor=ALICE)
    assert memory.instances.variables(task.instance_id) == {"ok": True}


@pytest.mark.parametrize(
    ("body", "submitted", "cause"),
    [
        (DECLARED, {"note": "x"}, "approved, or else referral"),
        (FORM, {"amount": 0, "kind": "b"}, "amount must be at least 1; kind must be one of a; note is required"),
        (FORM, {"amount": "5", "note": "x"}, "whole number"),
        ("", {"file": "x" * 1_000_000}, "the limit is 1,000,000"),
        ("", {"file": {1, 2}}, "cannot be stored"),
        ("", ["approved"], "must be a mapping"),
    ],
    ids=["output sets", "fields", "type", "size", "value", "list"],
)
def test_a_refused_payload_changes_nothing(memory, body, submitted, cause):
    task = offer(memory, body=body, variables=CASE)
    with pytest.raises(InvalidInput, match=cause):
        memory.tasks.complete(task.id, submitted, actor=ALICE)
    assert (memory.tasks.get(task.id), memory.instances.variables(task.instance_id)) == (task, CASE)


def test_a_form_starts_from_variables_and_defaults(memory):
    form = memory.tasks.form(offer(memory, body=FORM, variables=CASE).id, ALICE)
    assert {field.id: field.value for field in form.fields} == {"amount": 5, "kind": "a", "note": None}


def with_schema(engine, schema):
    return offer(engine, body=extensions(f"<bpmnkit:formSchema>{json.dumps(schema)}</bpmnkit:formSchema>"))


def test_a_json_schema_is_enforced_without_quoting_values(memory, clock):
    address = {"type": "object", "properties": {"zip": {"type": "string", "maxLength": 5}}, "required": ["city"]}
    schema = {"properties": {"address": address, "on": {"type": "string"}}, "required": ["on"]}
    task = with_schema(memory, schema)
    with pytest.raises(InvalidInput) as refusal:
        memory.tasks.complete(task.id, {"address": {"zip": "private"}}, actor=ALICE)
    assert set(refusal.value.fields) == {"on", "address.city", "address.zip"}
    assert "private" not in str(refusal.value)
    assert memory.tasks.complete(task.id, {"on": clock.now()}, actor=ALICE).status == "completed"


def test_a_schema_of_another_kind_is_only_passed_on(memory):
    schema = {"type": "default", "components": [{"key": "a", "type": "textfield"}]}
    task = with_schema(memory, schema)
    assert memory.tasks.form(task.id).json_schema == schema
    assert memory.tasks.complete(task.id, {"a": 1}).status == "completed"


def test_a_schemas_outside_reference_is_an_error(memory):
    task = with_schema(memory, {"properties": {"a": {"$ref": "urn:elsewhere"}}})
    with pytest.raises(InvalidInput, match="urn:elsewhere"):
        memory.tasks.complete(task.id, {"a": 1})


LEAVE = """
id: main
elements:
  - {id: start, type: startEvent, outgoing: review}
  - id: review
    type: userTask
    name: "Leave of {{session.userId}}"
    assignee: "{{variables.manager}}"
    candidateGroups: [hr, "{{variables.teams}}", "{{variables.nothing}}"]
    dataInputs: [days]
    properties: {site: "{{variables.nothing}}"}
    ioMapping:
      outputs:
        - {source: "{{result.decision == 'yes'}}", target: approved}
        - {source: "{{session.userId}}", target: decidedBy}
        - {source: "{{now()}}", target: decidedAt}
        - {source: "{{instance.id}}", target: case}
    outgoing: decide
  - {id: decide, type: exclusiveGateway, default: refused}
  - {id: pause, type: intermediateCatchEvent, timer: {duration: PT1H}, outgoing: book}
  - {id: book, type: serviceTask, outgoing: end}
  - {id: end, type: endEvent}
flows:
  - {id: granted, sourceRef: decide, targetRef: pause, condition: "{{variables.approved == true}}"}
  - {id: refused, sourceRef: decide, targetRef: end}
"""


@pytest.mark.parametrize("file", [("a.yaml", LEAVE), ("a.json", json.dumps(yaml.safe_load(LEAVE)))], ids=["y", "j"])
def test_a_structured_definition_from_end_to_end(memory, clock, caplog, file):
    memory.handler("book")(lambda ctx: {"booked": True})
    memory.deploy((file[0], file[1].encode()))
    given = {"manager": "ann", "teams": "a, b", "days": 3}
    task, decided_at = start(memory, given, started_by="tom"), clock.now()
    assert (task.name, task.assignee, task.candidate_groups) == ("Leave of tom", "ann", ("hr", "a", "b"))
    assert (task.inputs, task.attributes) == ({"days": 3}, {})
    assert "undefined" in caplog.text

    memory.tasks.complete(task.id, {"decision": "yes", "days": 30}, actor=Actor("ann"))
    wait(memory, clock, HOUR)

    results = {"approved": True, "decidedBy": "ann", "decidedAt": decided_at, "case": task.instance_id, "booked": True}
    assert memory.instances.variables(task.instance_id) == given | results


def test_braces_are_expressions_only_beside_a_stateway_mapping(memory):
    assignment = 'camunda:assignee="{{variables.who}}"'
    assert offer(memory, assignment, variables={"who": "ann"}).assignee == "{{variables.who}}"
    output = '<stateway:output source="{{result.a}}" target="b"/>'
    mapping = f'<stateway:ioMapping xmlns:stateway="urn:stateway">{output}</stateway:ioMapping>'
    memory.deploy(model(line(user_task("review", assignment, extensions(mapping)))))
    task, nobodys = start(memory, {"who": "ann"}), start(memory)
    memory.tasks.complete(task.id, {"a": 1}, actor=Actor("ann"))
    assert memory.instances.variables(task.instance_id) == {"who": "ann", "b": 1}
    with pytest.raises(NotFound):
        memory.tasks.claim(nobodys.id, ALICE)


def test_a_value_that_cannot_be_stored_is_refused_by_its_name(memory):
    memory.deploy(model(line(user_task("review"))))
    memory.start("main")
    with pytest.raises(InvalidInput, match="variable 'file' cannot be stored"):
        memory.tasks.complete(memory.tasks.list()[0].id, {"fine": 1, "file": object()})
