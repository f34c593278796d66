import pytest

from bpmnkit import ExecutionError
from tests.bpmn import flows, line, service, user_task
from tests.runtime.support import Running, catch, deploy, element, event, extensions, raising, start, throw

SIGNAL = event("signal", "A")
PASSED = extensions('<camunda:in variables="all"/>')


def listening(engine, then):
    deploy(engine, line(catch("hear", SIGNAL), then), id="listener")
    return Running(engine, engine.start("listener").id)


def test_a_signal_reaches_every_waiting_instance_and_start_event(memory):
    listening(memory, user_task("heard")), listening(memory, user_task("heard"))
    deploy(memory, element("startEvent", "wake", SIGNAL), user_task("woken"), flows("wake", "woken"), id="sleeper")
    assert start(memory, line(throw("shout", SIGNAL))).tasks == ["heard", "heard", "woken"]


def test_a_receiver_that_fails_rolls_the_thrower_back(memory):
    memory.handler("react")(raising(OSError()))
    listener = listening(memory, service("react"))
    with pytest.raises(ExecutionError):
        start(memory, line(throw("shout", SIGNAL)))
    assert (listener.waits, memory.instances.count()) == (["hear"], 1)


def test_an_async_signal_arrives_in_a_job(memory):
    listener = listening(memory, user_task("heard"))
    start(memory, line(throw("shout", event("signal", "A", 'camunda:async="true"'))))
    assert listener.tasks == []
    memory.run_until_idle()
    assert listener.tasks == ["heard"]


@pytest.mark.parametrize("later", ["true", "false"])
def test_a_large_payload_outlives_its_sender(engine, later):
    listener = listening(engine, user_task("heard"))
    passing = f'<signalEventDefinition signalRef="signalA" camunda:async="{later}">{PASSED}</signalEventDefinition>'
    start(engine, line(user_task("pause"), throw("shout", passing)), text="x" * 5000).complete("pause")
    engine.run_until_idle()
    engine._store.blobs._cached.clear()
    assert listener.variables == {"text": "x" * 5000}
