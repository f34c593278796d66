import pytest

from bpmnkit.errors import InvalidSubmission
from tests.bpmn import line, user_task
from tests.runtime.support import deploy, element, extensions, start


def form(attributes="", **fields):
    """Each field is its type and one constraint."""
    listed = "".join(
        f'<camunda:formField id="{id}" type="{kind}"><camunda:validation><camunda:constraint {constraint}/>'
        "</camunda:validation></camunda:formField>"
        for id, (kind, constraint) in fields.items()
    )
    return extensions(f"<camunda:formData {attributes}>{listed}</camunda:formData>")


FIELDS = form(amount=("long", 'name="min" config="5"'), note=("string", 'name="required"'))
CLAIM = line(user_task("claim", body=FIELDS))


def test_a_submission_is_refused_with_a_cause_for_each_field(memory):
    instance = start(memory, CLAIM)
    with pytest.raises(InvalidSubmission) as raised:
        instance.complete("claim", amount=4)
    assert raised.value.fields == {"amount": "must be at least 5", "note": "is required"}
    instance.complete("claim", amount=5, note="taxi")
    assert instance.status == "completed"


def test_a_start_form_may_supply_the_business_key(memory):
    deploy(memory, element("startEvent", "start", form('businessKey="case"', case=("string", 'name="required"'))))
    assert memory.start("main", {"case": "C-1"}).business_key == "C-1"
    assert memory.start("main", {"case": "C-1"}, business_key="given").business_key == "given"
