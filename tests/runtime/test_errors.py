import json

import pytest

from bpmnkit import BpmnError, ExecutionError
from bpmnkit.errors import MissingHandler
from tests.bpmn import flows, line, model, service
from tests.runtime.support import (
    Running,
    boundary,
    element,
    event,
    event_subprocess,
    extensions,
    mappings,
    raising,
    start,
    subprocess,
)

WORK = service("work")


def test_a_named_code_is_caught_before_a_catch_all(memory):
    memory.handler("work")(raising(BpmnError("A", "why", {"detail": 1})))
    named = event("error", "A", 'camunda:errorCodeVariable="code" camunda:errorMessageVariable="message"')
    instance = start(memory, line(WORK), boundary("any", "work", event("error")), boundary("named", "work", named))
    assert (instance.tasks, instance.variables) == (["namedTask"], {"code": "A", "message": "why", "detail": 1})


def test_the_nearest_scope_catches_and_its_event_subprocess_before_its_boundary_event(memory):
    memory.handler("work")(raising(BpmnError("A")))
    scope = subprocess("scope", WORK, also=event_subprocess("inside", event("error")))
    assert start(memory, line(scope), boundary("outside", "scope", event("error", "A"))).tasks == ["insideTask"]


def test_an_error_end_event_leaves_its_subprocess(memory):
    inside = '<startEvent id="in"/>' + element("endEvent", "fail", event("error", "A")) + flows("in", "fail")
    scope = element("subProcess", "scope", inside)
    assert start(memory, line(scope), boundary("failed", "scope", event("error", "A"))).tasks == ["failedTask"]


def test_an_error_that_nothing_catches_fails_the_step(memory):
    memory.handler("work")(raising(BpmnError("B")))
    with pytest.raises(ExecutionError, match="work: no error event catches the BPMN error B"):
        start(memory, line(WORK), boundary("other", "work", event("error", "A")))


def test_an_output_that_was_never_produced_does_not_block_the_boundary_event(engine):
    engine.handler("work")(raising(BpmnError("A")))
    work = service("work", body=extensions(mappings(outputs={"total": "${result}", "tried": "${true}"})))
    instance = start(engine, line(work), boundary("failed", "work", event("error", "A")))
    assert (instance.tasks, instance.variables) == (["failedTask"], {"tried": True})


def catching(engine, code):
    engine.handler("work")(lambda ctx: json.loads("{"))
    caught = boundary("failed", "work", '<errorEventDefinition errorRef="error"/>' if code else event("error"))
    engine.deploy(model(line(WORK), caught, declarations=f'<error id="error" errorCode="{code}"/>'))
    return Running(engine, engine.start("main").id)


@pytest.mark.parametrize(
    "code",
    ["JSONDecodeError", "json.JSONDecodeError", "json.decoder.JSONDecodeError", "ValueError", "java.lang.Exception"],
)
def test_a_code_may_name_an_exceptions_class_or_a_base_of_it(memory, code):
    assert catching(memory, code).tasks == ["failedTask"]


@pytest.mark.parametrize("code", ["KeyError", ""])
def test_another_class_or_a_catch_all_lets_an_exception_through(memory, code):
    with pytest.raises(ExecutionError) as raised:
        catching(memory, code)
    assert isinstance(raised.value.__cause__, json.JSONDecodeError)


def test_an_exception_whose_message_is_not_valid_text_is_still_caught(memory):
    memory.handler("t")(raising(OSError("no file caf\udce9")))
    catching = boundary("b", "t", '<errorEventDefinition errorRef="e" camunda:errorMessageVariable="why"/>')
    memory.deploy(model(line(service("t")), catching, declarations='<error id="e" errorCode="OSError"/>'))
    assert memory.instances.variables(memory.start("main").id) == {"why": "no file caf\\udce9"}


def test_a_missing_handler_names_one_that_is_spelled_alike(memory):
    memory.handler("check_policy")(print)
    with pytest.raises(MissingHandler, match="did you mean 'check_policy'") as failure:
        start(memory, line(service("t", "checkPolicy")))
    assert (failure.value.element_id, failure.value.__cause__) == ("t", None)
