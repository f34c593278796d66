"""Scripts wherever a model may have one, and handlers in place of what nothing here can run."""

import pytest

from bpmnkit import Engine, ExecutionError, Limits
from tests.bpmn import line, user_task
from tests.runtime.support import Running, catch, deploy, element, extensions, mappings, recorded, start, when


@pytest.fixture(params=["juel", "javascript", "python"])
def language(request):
    return request.param


def source(language, code):
    return f"${{{code}}}" if language == "juel" else code


def script(language, code):
    return f'<camunda:script scriptFormat="{language}">{source(language, code)}</camunda:script>'


def script_task(language, code):
    attributes = f'scriptFormat="{language}" camunda:resultVariable="result"'
    return element("scriptTask", "work", f"<script>{source(language, code)}</script>", attributes)


def test_in_a_task(memory, language):
    assert start(memory, line(script_task(language, "n + 1")), n=1).variables["result"] == 2


def test_in_mappings(memory, language):
    mapped = mappings({"own": script(language, "n + 1")}, {"result": script(language, "own * 10")})
    assert start(memory, line(element("task", "work", extensions(mapped))), n=1).variables["result"] == 20


def test_in_a_flows_condition(memory, language):
    ways = [when("start", id, source(language, f"n == {n}"), f'language="{language}"') for n, id in enumerate("ab")]
    assert start(memory, '<startEvent id="start"/>', user_task("a"), user_task("b"), *ways, n=1).tasks == ["b"]


def test_in_a_conditional_event(memory, language):
    test = f'<condition language="{language}">{source(language, "n == 2")}</condition>'
    instance = start(
        memory, line(catch("two", f"<conditionalEventDefinition>{test}</conditionalEventDefinition>")), n=1
    )
    assert instance.status == "active"
    instance.set(n=2)
    assert instance.status == "completed"


def test_in_listeners(memory, language):
    note, give = script(language, "execution.setVariable('heard', 1)"), script(language, "task.setAssignee('ann')")
    heard = extensions(
        f'<camunda:executionListener event="start">{note}</camunda:executionListener>',
        f'<camunda:taskListener event="create">{give}</camunda:taskListener>',
    )
    instance = start(memory, line(user_task("work", body=heard)))
    assert (instance.variables, instance.task("work").assignee) == ({"heard": 1}, "ann")


def test_in_a_connector(memory, language):
    memory.handler("echo")(lambda ctx: {"response": ctx["request"]})
    mapped = mappings({"request": script(language, "n + 1")}, {"result": script(language, "response * 10")})
    connector = f"<camunda:connector>{mapped}<camunda:connectorId>echo</camunda:connectorId></camunda:connector>"
    instance = start(memory, line(element("serviceTask", "work", extensions(connector))), n=1)
    assert instance.variables == {"n": 1, "result": 20}


def test_a_registered_language_runs(memory):
    memory.script_language("Groovy", lambda text, environment: f"{text} {environment.get('n')}")
    assert start(memory, line(script_task("groovy", "ran")), n=1).variables["result"] == "ran 1"


RULE = element("businessRuleTask", "work", attributes='camunda:decisionRef="rate" camunda:resultVariable="result"')


@pytest.mark.parametrize(("task", "name"), [(script_task("groovy", "1 + 1"), "work"), (RULE, "rate")])
def test_groovy_and_decisions_warn_say_what_to_register_and_run_it(memory, task, name):
    (warning,) = deploy(memory, line(task)).warnings
    assert warning.element == "work"
    with pytest.raises(ExecutionError, match=rf'add @engine.handler\("{name}"\)'):
        memory.start("main")
    memory.handler(name)(lambda ctx: 2)
    assert Running(memory, memory.start("main").id).variables == {"result": 2}


def test_a_groovy_listener_is_a_handler_named_after_its_element_and_event(memory):
    calls = recorded(memory)
    heard = f'<camunda:executionListener event="end">{script("groovy", "1")}</camunda:executionListener>'
    start(memory, line(element("task", "work", extensions(heard))))
    assert calls == ["work:end"]


@pytest.mark.parametrize(
    ("source", "words"), [("raise TimeoutError('no answer')", "TimeoutError: no answer"), ("while True: pass", "limit")]
)
def test_a_python_scripts_own_timeout_is_not_taken_for_the_limit(source, words):
    script = element("scriptTask", "t", f"<script>{source}</script>", 'scriptFormat="python"')
    with Engine(limits=Limits(script_seconds=0.5)) as engine, pytest.raises(ExecutionError, match=words):
        start(engine, line(script))
