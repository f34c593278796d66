import pytest

from bpmnkit.parser import parse
from tests.bpmn import flows, job, line, model, timer, user_task
from tests.parser.support import extended, problem

DECLARED = '<message id="m" name="Paid"/><escalation id="up" escalationCode="UP"/>'
PAID = '<messageEventDefinition messageRef="m"/>'
INNER = line(start="in", end="out")
OUTPUT = '<camunda:inputOutput><camunda:outputParameter name="a">1</camunda:outputParameter></camunda:inputOutput>'


def catch(definition):
    return f'<intermediateCatchEvent id="x">{definition}</intermediateCatchEvent>'


def boundary(id, definition, host="x"):
    return f'<boundaryEvent id="{id}" attachedToRef="{host}">{definition}</boundaryEvent>'


def repeated(attributes, body=""):
    return f"<multiInstanceLoopCharacteristics {attributes}>{body}</multiInstanceLoopCharacteristics>"


def conditional_flow(text, tag="conditionExpression"):
    return f'<sequenceFlow id="f" sourceRef="x" targetRef="end"><{tag}>{text}</{tag}></sequenceFlow>'


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<complexGateway id="x"/>', "complex gateways are not supported"),
        ('<adHocSubProcess id="x"/>', "ad-hoc subprocesses are not supported"),
        ('<callActivity id="x" camunda:caseRef="c"/>', "CMMN"),
        ('<callActivity id="x"/>', "no calledElement"),
        ('<callActivity id="x" calledElement="c" camunda:calledElementBinding="newest"/>', "cannot be 'newest'"),
        ('<serviceTask id="x" camunda:type="external"/>', "no camunda:topic"),
        ('<serviceTask id="x" camunda:type="extrnal"/>', "did you mean 'external'?"),
        ('<serviceTask id="x" camunda:class="A" camunda:resultVariable="r"/>', "resultVariable cannot be used"),
        ('<serviceTask id="x" camunda:expression="${a +}"/>', "${a +}"),
        ('<scriptTask id="x"/>', "has no script"),
        ('<userTask id="x" assignee="ann"/>', "did you mean 'camunda:assignee'?"),
        ('<task id="x" camunda:asyncBefore="yes"/>', "write true or false"),
        ('<task id="x" camunda:jobPriority="high"/>', "not a whole number"),
        ('<task id="x" camunda:jobPriority="1_000"/>', "not a whole number"),
        ('<task id="x"><camunda:inputOutput/></task>', "put it in extensionElements"),
        ('<subProcess id="x"/>', "no start event"),
        (f'<subProcess id="x"><startEvent id="s">{PAID}</startEvent></subProcess>', "not allowed on the start event"),
        (job("x", retry="3 times"), "'3 times'"),
        (catch(timer("PT7D")), "P7D"),
        (catch("<timerEventDefinition/>"), "no time"),
        (catch(""), "needs an event definition"),
        (catch(PAID + timer("PT1H")), "several definitions"),
        (catch('<messageEventDefinition messageRef="M"/>'), "did you mean 'm'?"),
        (catch("<errorEventDefinition/>"), "not allowed on an intermediate catch event"),
        ('<intermediateThrowEvent id="x"><linkEventDefinition name="A"/></intermediateThrowEvent>', "the link 'A'"),
        (user_task("x", body=repeated("")), "no collection and no cardinality"),
        (user_task("x", body=repeated('camunda:collection="a" bpmnkit:maxActive="0"')), "at least 1"),
        (user_task("x", body=repeated('camunda:collection="a" bpmnkit:maxActiv="2"')), "'bpmnkit:maxActive'"),
        (user_task("x", body=repeated('camunda:collection="a" bpmnkit:outputCollection="b"')), "go together"),
        (extended("task", OUTPUT, body=repeated('camunda:collection="a"')), "cannot have output parameters"),
        (extended("task", "<bpmnkit:ioMapping><bpmnkit:outputs/></bpmnkit:ioMapping>"), "did you mean 'output'?"),
        (extended("parallelGateway", OUTPUT), "cannot have mappings"),
        (extended("task", '<camunda:executionListener event="strat" class="A"/>'), "did you mean 'start'?"),
        (extended("userTask", '<camunda:taskListener event="create"/>'), "nothing to run"),
        (extended("callActivity", '<camunda:in source="a"/>', 'calledElement="c"'), "no target"),
    ],
)
def test_a_faulty_element_is_refused_with_one_cause(xml, message):
    found = problem(model(line(xml), declarations=DECLARED))
    assert message in str(found)
    assert found.element in ("x", "s")


@pytest.mark.parametrize(
    ("xml", "beside", "message"),
    [
        (user_task("x"), '<startEvent id="again"/>', "only one plain or timer start event"),
        (user_task("x"), boundary("a", PAID) + boundary("b", PAID), "'a' waits for the message 'Paid'"),
        ('<receiveTask id="x" messageRef="m"/>', boundary("b", PAID), "'x' waits for the message 'Paid'"),
        (user_task("x"), boundary("b", PAID, host="start"), "not an activity"),
        (user_task("x"), boundary("b", "<cancelEventDefinition/>"), "attached to a transaction"),
        ('<task id="x"/>', boundary("b", "<escalationEventDefinition/>"), "cannot escalate"),
        (
            f'<subProcess id="x">{INNER}</subProcess>',
            boundary("a", "<escalationEventDefinition/>")
            + boundary("b", '<escalationEventDefinition escalationRef="up"/>'),
            "same escalation",
        ),
        (f'<subProcess id="x">{INNER}</subProcess>', flows("start", "out"), "same process or subprocess"),
        ('<task id="x" isForCompensation="true"/>', "", "cannot have sequence flows"),
        ('<exclusiveGateway id="x" default="x-end"/>', flows("x", "x"), "without a condition"),
        ('<eventBasedGateway id="x"/>', "", "not an event to wait for"),
        (user_task("x"), conditional_flow("${a}", "conditionExpresion"), "did you mean 'conditionExpression'?"),
        (user_task("x"), '<endEvent id="e"><errorEventDefinition/></endEvent>', "has no code"),
    ],
)
def test_elements_that_do_not_fit_together_are_refused(xml, beside, message):
    assert message in str(problem(model(line(xml), beside, declarations=DECLARED)))


def test_a_message_starts_only_one_process_of_a_file():
    other = f'<process id="other" isExecutable="true"><startEvent id="t">{PAID}</startEvent></process>'
    found = problem(model(f'<startEvent id="s">{PAID}</startEvent>', declarations=DECLARED + other))
    assert "'t' waits for the message 'Paid'" in found.cause


@pytest.mark.parametrize(
    ("xml", "beside", "message"),
    [
        ('<userTask id="x" camunda:assigne="ann"/>', "", "did you mean 'camunda:assignee'?"),
        ('<task id="x" startQuantity="2"/>', "", "has no effect"),
        ('<businessRuleTask id="x" camunda:decisionRef="risk"/>', "", "register a handler named 'risk' or 'x'"),
        ('<exclusiveGateway id="x"/>', conditional_flow("${a}"), "without a condition"),
        ('<parallelGateway id="x"/>', conditional_flow("${a}"), "has no effect"),
        (user_task("x"), conditional_flow("amount is high"), "plain text"),
    ],
)
def test_what_camunda_deploys_but_is_likely_a_mistake_gets_a_warning(xml, beside, message):
    (warning,) = parse(model(line(xml), beside)).warnings
    assert message in str(warning)
    assert warning.severity == "warning"
