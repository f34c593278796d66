"""Small models with the faults that the workbench is to find."""

from xml.sax.saxutils import escape

from tests.bpmn import flows, line, model, service, user_task
from tests.conftest import ROOT

EXPENSE = ROOT / "samples/expense/expense.bpmn"
ERROR = '<error id="e" errorCode="NO_STOCK"/>'


def when(source, target, condition):
    written = f"<conditionExpression>{escape(condition)}</conditionExpression>"
    return f'<sequenceFlow id="{source}-{target}" sourceRef="{source}" targetRef="{target}">{written}</sequenceFlow>'


def sets(id, name, value="${1}"):
    mapping = f'<camunda:outputParameter name="{name}">{escape(value)}</camunda:outputParameter>'
    extension = f"<extensionElements><camunda:inputOutput>{mapping}</camunda:inputOutput></extensionElements>"
    return f'<task id="{id}">{extension}</task>'


def split(one, other=None, join="exclusiveGateway", a='<task id="a"/>', b='<task id="b"/>', rest="", before="", **more):
    """A choice between a and b, which is the default unless it has a condition. `rest` follows the join."""
    default = "" if other else 'default="split-b"'
    return model(
        f'<startEvent id="start"/>{before}<exclusiveGateway id="split" {default}/>{a}{b}<{join} id="join"/>{rest}',
        '<endEvent id="end"/>',
        flows("start", *["before"] * bool(before), "split"),
        when("split", "a", one),
        when("split", "b", other) if other else flows("split", "b"),
        flows("a", "join", *["rest"] * bool(rest), "end") + flows("b", "join"),
        **more,
    )


def throwing(id="main"):
    return model(
        '<startEvent id="start"/>' + user_task("pick") + '<exclusiveGateway id="split" default="split-end"/>',
        '<endEvent id="end"/><endEvent id="out"><errorEventDefinition errorRef="e"/></endEvent>',
        flows("start", "pick", "split", "end") + when("split", "out", "${stock == 0}"),
        declarations=ERROR,
        id=id,
    )


def calling(called="child", catches=False):
    boundary = '<boundaryEvent id="caught" attachedToRef="call"><errorEventDefinition errorRef="e"/></boundaryEvent>'
    handling = f'{boundary}<endEvent id="sorry"/>{flows("caught", "sorry")}' * catches
    return model(line(f'<callActivity id="call" calledElement="{called}"/>'), handling, declarations=ERROR)


def sketch():
    """Not executable, with no conditions, a loop, and a timer on a plain task."""
    return model(
        '<startEvent id="start"/><task id="write" name="Write draft"/><exclusiveGateway id="ok" name="Good?"/>',
        '<boundaryEvent id="late" attachedToRef="write"><timerEventDefinition/></boundaryEvent>',
        '<endEvent id="end" name="Published"/><endEvent id="dropped"/>',
        flows("start", "write", "ok") + flows("late", "dropped"),
        '<sequenceFlow id="no" name="no" sourceRef="ok" targetRef="write"/>',
        '<sequenceFlow id="yes" name="yes" sourceRef="ok" targetRef="end"/>',
    ).replace(b'isExecutable="true"', b'isExecutable="false"')


DEADLOCK = split("${amount > 100}", join="parallelGateway", before=service("before"))
GAP = split("${amount > 100}", "${amount < 100}", before=user_task("before"))
UNSET = split("${vip}", a=sets("a", "discount"), b=service("b"), rest=sets("rest", "total", "${10 - discount}"))
TYPO = split("${aproved}", before=sets("before", "approved", "${true}"))
BROKEN = split("${size > 3}", before=sets("before", "size", "large"))
