from datetime import timedelta

from tests.bpmn import line, service, timer, user_task
from tests.runtime.support import boundary, element, event, extensions, listener, recorded, start, subprocess

BOTH = extensions(listener("start", "hear"), listener("end", "hear"))


def events(engine):
    return recorded(engine, lambda ctx: f"{ctx.element_id} {ctx.event or 'run'}")


def test_execution_listeners_nest(memory):
    calls = events(memory)
    start(memory, BOTH, line(subprocess("scope", service("work", body=BOTH), also=BOTH)))
    assert calls == ["main start", "scope start", "work start", "work run", "work end", "scope end", "main end"]


def test_a_flow_has_listeners(memory):
    calls = events(memory)
    flow = element("sequenceFlow", "way", extensions(listener("take", "hear")), 'sourceRef="start" targetRef="end"')
    start(memory, '<startEvent id="start"/><endEvent id="end"/>', flow)
    assert calls == ["way take"]


def test_an_interrupted_element_ends_innermost_first(memory):
    calls = events(memory)
    scope = subprocess("scope", user_task("work", body=BOTH), also=BOTH)
    start(memory, line(scope), boundary("stop", "scope", event("message", "A")))
    memory.correlate("A")
    assert calls[2:] == ["work end", "scope end"]


def test_task_listeners_hear_the_tasks_life(memory):
    calls = events(memory)
    heard = extensions(*(listener(name, "hear", "task") for name in ("create", "assignment", "complete", "delete")))
    instance = start(memory, line(user_task("first", 'camunda:assignee="ann"', heard), user_task("second", body=heard)))
    instance.complete("first")
    memory.instances.cancel(instance.id)
    assert calls == ["first create", "first assignment", "first complete", "second create", "second delete"]


def test_a_timeout_listener_may_change_its_task(memory, clock):
    action = 'event="timeout" id="late" expression="${task.setPriority(90)}"'
    timeout = f"<camunda:taskListener {action}>{timer('PT1H')}</camunda:taskListener>"
    instance = start(memory, line(user_task("work", body=extensions(timeout))))
    clock.advance(timedelta(hours=1))
    memory.run_until_idle()
    assert instance.task("work").priority == 90


def test_fields_are_injected(memory):
    calls = recorded(memory, lambda ctx: dict(ctx.fields))
    fields = '<camunda:field name="to" expression="${name}"/><camunda:field name="subject" stringValue="Hello"/>'
    start(memory, line(service("mail", body=extensions(fields))), name="ann")
    assert calls == [{"to": "ann", "subject": "Hello"}]
