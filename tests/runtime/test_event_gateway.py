from datetime import timedelta

from tests.bpmn import flows, timer, user_task
from tests.runtime.support import catch, element, event, start

MODEL = (
    '<startEvent id="start"/>' + element("eventBasedGateway", "either"),
    catch("reply", event("message", "A")) + catch("late", timer("PT1H")) + user_task("read") + user_task("remind"),
    flows("start", "either", "reply", "read") + flows("either", "late", "remind"),
)


def test_a_message_wins_over_the_timer(memory):
    instance = start(memory, *MODEL)
    memory.correlate("A")
    assert (instance.waits, memory.jobs.list()) == (["read"], [])


def test_the_timer_wins_over_a_message(memory, clock):
    instance = start(memory, *MODEL)
    clock.advance(timedelta(hours=1))
    memory.run_until_idle()
    assert instance.waits == ["remind"]
