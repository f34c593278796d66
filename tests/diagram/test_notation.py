import pytest

from bpmnkit.diagram.text import measure
from tests.bpmn import flows, model
from tests.diagram.support import edge, groups, laid_out, lines, look, picture, plane, shape

TRIGGERS = ["message", "timer", "error", "escalation", "signal", "conditional", "compensate", "link", "cancel"]
TWO = "<timerEventDefinition/><signalEventDefinition/>"
EVENTS = ["startEvent", "endEvent", "intermediateCatchEvent", "intermediateThrowEvent"]
TASKS = ["user", "service", "script", "manual", "send", "receive", "businessRule"]
SYMBOLS = [
    *((event, "", f"<{trigger}EventDefinition/>") for event in ("startEvent", "endEvent") for trigger in TRIGGERS),
    *((event, "", TWO) for event in EVENTS),
    *((event, "", "") for event in EVENTS[:3]),
    ("endEvent", "", "<terminateEventDefinition/>"),
    ("startEvent", 'parallelMultiple="true"', TWO),
    ("startEvent", 'isInterrupting="false"', TWO),
    ("boundaryEvent", 'cancelActivity="false"', TWO),
    *((f"{task}Task", "", "") for task in TASKS),
    *((kind, "", "") for kind in ("task", "callActivity", "subProcess", "adHocSubProcess", "transaction")),
    ("subProcess", 'triggeredByEvent="true"', ""),
    ("task", 'isForCompensation="true"', ""),
    ("task", "", "<standardLoopCharacteristics/>"),
    ("task", "", "<multiInstanceLoopCharacteristics/>"),
    ("task", "", '<multiInstanceLoopCharacteristics isSequential="true"/>'),
    *((f"{kind}Gateway", "", "") for kind in ("exclusive", "parallel", "inclusive", "eventBased", "complex")),
    ("eventBasedGateway", 'instantiate="true"', ""),
    ("eventBasedGateway", 'instantiate="true" eventGatewayType="Parallel"', ""),
    *((kind, "", "") for kind in ("dataObjectReference", "dataStoreReference", "dataInput", "dataOutput")),
    ("dataObject", 'isCollection="true"', ""),
    ("textAnnotation", "", ""),
    ("group", "", ""),
]


def test_every_symbol_has_a_look_of_its_own():
    seen = {}
    for symbol in SYMBOLS:
        kind, attributes, body = symbol
        drawn = groups(laid_out(f'<{kind} id="x" {attributes}>{body}</{kind}>', shape("x")))["x"]
        assert seen.setdefault(look(drawn), symbol) == symbol


def test_an_event_may_refer_to_its_definition():
    event = '<startEvent id="x">{}</startEvent>'
    shared = event.format("<eventDefinitionRef>t</eventDefinitionRef>")
    referred = groups(laid_out(shared, shape("x"), declarations='<timerEventDefinition id="t"/>'))
    assert look(referred["x"]) == look(groups(laid_out(event.format("<timerEventDefinition/>"), shape("x")))["x"])


def test_every_link_has_a_look_of_its_own():
    ends = 'sourceRef="a" targetRef="b"'
    elements = f"""<task id="a" default="default"/><task id="b"/>
        <sequenceFlow id="plain" {ends}/><sequenceFlow id="default" {ends}/>
        <sequenceFlow id="conditional" {ends}><conditionExpression>x</conditionExpression></sequenceFlow>
        <messageFlow id="message" {ends}/><association id="note" {ends}/>
        <association id="directed" associationDirection="One" {ends}/>"""
    ids = ["plain", "default", "conditional", "message", "note", "directed"]
    drawn = groups(laid_out(elements, shape("a"), shape("b", 200), *(edge(id, (100, 40), (200, 40)) for id in ids)))
    assert len({look(drawn[id]) for id in ids}) == len(ids)


def test_a_line_from_centre_to_centre_ends_at_the_outlines():
    elements = '<task id="a"/><endEvent id="b"/>' + flows("a", "b")
    content = laid_out(elements, shape("a"), shape("b", 200, 22, 36, 36), edge("a-b", (50, 40), (218, 40)))
    points = groups(content)["a-b"].find("{*}polyline").get("points").split()
    assert [float(point.split(",")[0]) for point in points] == pytest.approx([100, 200], abs=1.5)


def test_containers_lie_behind_their_content_whatever_the_order():
    elements = '<subProcess id="sub"><task id="task"/></subProcess><boundaryEvent id="late" attachedToRef="sub"/>'
    figures = [shape("late", 0, 180, 36, 36), shape("task", 50, 50), shape("sub", 0, 0, 300, 200)]
    assert list(groups(laid_out(elements, *figures))) == ["sub", "task", "late"]


@pytest.mark.parametrize(
    ("process", "horizontal", "turned"),
    [('processRef="main"', "true", True), ('processRef="main"', "false", False), ("", "true", False)],
)
def test_a_pool_is_named_along_its_header(process, horizontal, turned):
    pool = f'<collaboration><participant id="p" name="Shop" {process}/></collaboration>'
    content = laid_out("", shape("p", 0, 0, 300, 300, f'isHorizontal="{horizontal}"'), declarations=pool)
    assert ("transform" in groups(content)["p"].find(".//{*}text").attrib) == turned


@pytest.mark.parametrize(
    "name", ["Check the claim against the travel policy of the department", "checkClaimAgainstPolicy", "审批" * 9]
)
def test_a_label_is_wrapped_inside_its_task(name):
    task = groups(laid_out(f'<task id="x" name="{name}"/>', shape("x")))["x"]
    size = float(task.find(".//{*}text").get("font-size"))
    assert "".join(lines(task)).replace(" ", "") == name.replace(" ", "")
    assert max(measure(line, size) for line in lines(task)) < 100
    assert all(size < float(span.get("y")) < 80 for span in task.iterfind(".//{*}tspan"))


def test_a_label_keeps_its_bounds_and_line_breaks():
    event = '<startEvent id="x" name="Order&#10;has come in"/>'
    drawn = groups(laid_out(event, shape("x", 0, 0, 36, 36, label=(200, 100, 50, 40))))["x"]
    assert lines(drawn) == ["Order", "has come", "in"]
    assert {span.get("x") for span in drawn.iterfind(".//{*}tspan")} == {"225"}


@pytest.mark.parametrize(
    ("attribute", "fill"),
    [
        ('bioc:fill="#FFE0B2"', "#ffe0b2"),
        ('bioc:fill="rgb(200, 230, 201)"', "rgb(200, 230, 201)"),
        ('color:background-color="#abc" bioc:fill="red"', "#abc"),
        ('bioc:fill="url(paint.svg#x)"', "#fff"),
        ('bioc:fill="red&quot; onload=&quot;x"', "#fff"),
    ],
)
def test_only_plain_colours_are_taken(attribute, fill):
    assert groups(laid_out('<task id="x"/>', shape("x", attributes=attribute)))["x"].get("fill") == fill


def test_several_diagrams_stand_one_below_the_other():
    elements = '<subProcess id="sub" name="Details"><task id="task"/></subProcess>'
    svg = picture(model(elements, declarations=plane(shape("sub")) + plane(shape("task"), of="sub")))
    first, second = svg.findall("{*}g")
    top, next_top = (float(group.get("transform").split()[1].rstrip(")")) for group in (first, second))
    assert top + 80 < next_top < float(svg.get("height")) - 80
    assert second.findtext("{*}text") == "Details"
