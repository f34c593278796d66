import pytest

from bpmnkit.model import Handler, Kind
from bpmnkit.parser import parse
from tests.bpmn import flows, line, model, user_task
from tests.parser.support import element, problem, process


def test_a_process_that_is_not_executable_is_compiled():
    content = model(line()).replace(b'"true"', b'"false"')
    assert parse(content).processes == ()
    assert not process(content, draft=True).executable


@pytest.mark.parametrize("text", ["amount is high", "${amount is high}", ""])
def test_a_condition_that_cannot_be_evaluated_is_none(text):
    flow = (
        f'<sequenceFlow sourceRef="x" targetRef="end"><conditionExpression>{text}</conditionExpression></sequenceFlow>'
    )
    found = parse(model(line('<exclusiveGateway id="x"/>'), flow), draft=True)
    assert [flow.condition for flow in found.processes[0].elements["x"].outgoing] == [None, None]
    assert found.warnings


def test_without_a_start_event_all_that_nothing_leads_to_starts():
    found = process(model(user_task("a"), user_task("b"), user_task("c"), flows("a", "b")), draft=True)
    assert [flow.target for flow in found.elements[found.initial].outgoing] == ["a", "c"]


@pytest.mark.parametrize(
    "definition", ["", "<messageEventDefinition/>", "<signalEventDefinition/>", "<conditionalEventDefinition/>"]
)
def test_an_event_with_no_trigger_waits_under_its_id(definition):
    event = element(f'<intermediateCatchEvent id="x">{definition}</intermediateCatchEvent>', draft=True).event
    assert event.name.constant == "x"


def test_other_stand_ins():
    timer = '<intermediateCatchEvent id="x"><timerEventDefinition/></intermediateCatchEvent>'
    assert element(timer, draft=True).event.value.constant == "PT1H"
    assert element('<callActivity id="x"/>', draft=True).kind is Kind.TASK
    assert element('<eventBasedGateway id="x"/>', draft=True).kind is Kind.EXCLUSIVE_GATEWAY
    assert element('<scriptTask id="x"/>', draft=True).implementation == Handler()
    assert element('<task id="x"><multiInstanceLoopCharacteristics/></task>', draft=True).loop.cardinality.text == "1"


def test_what_cannot_be_played_is_still_refused():
    assert "complex gateways" in problem(model(line('<complexGateway id="x"/>')), draft=True).cause
