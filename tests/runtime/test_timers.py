from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bpmnkit import Engine
from bpmnkit.testing import ManualClock
from tests.bpmn import flows, line, service, timer, user_task
from tests.runtime.support import boundary, catch, deploy, element, raising, start

BERLIN = ZoneInfo("Europe/Berlin")


def cycle(text):
    return timer(text, "timeCycle")


def fire(engine, clock):
    """Go to the one timer's time, run it, and return that time."""
    (job,) = engine.jobs.list()
    clock.set(job.due_at)
    assert engine.run_until_idle() == 1
    return job.due_at


def test_a_path_back_to_the_same_task_gets_a_fresh_timer_each_time(engine, clock):
    instance = start(engine, line(user_task("work")), boundary("late", "work", timer("PT1H"), to="work"))
    began = clock.now()
    assert [fire(engine, clock) - began for _ in range(3)] == [timedelta(hours=n) for n in (1, 2, 3)]
    instance.complete("work")
    assert (instance.status, engine.jobs.list()) == ("completed", [])


def test_a_cycle_that_does_not_interrupt_fires_as_often_as_it_says(memory, clock):
    instance = start(memory, line(user_task("work")), boundary("nudge", "work", cycle("R2/PT1H"), interrupting=False))
    fire(memory, clock), fire(memory, clock)
    assert (instance.tasks, memory.jobs.list()) == (["nudgeTask", "nudgeTask", "work"], [])


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 30, [2, 3, 2]), (10, 26, [2, 2, 2])])
def test_a_daily_cron_fires_once_on_each_day_around_a_clock_change(month, day, hours):
    clock = ManualClock(datetime(2030, month, day, tzinfo=BERLIN))
    with Engine(clock=clock, timezone="Europe/Berlin") as engine:
        deploy(engine, element("startEvent", "nightly", cycle("0 30 2 * * ?")))
        firings = [fire(engine, clock).astimezone(BERLIN) for _ in range(3)]
    assert [(at.date() - firings[0].date()).days for at in firings] == [0, 1, 2]
    assert [(at.hour, at.minute) for at in firings] == [(hour, 30) for hour in hours]


@pytest.mark.parametrize(("duration", "hour"), [("P1D", 12), ("PT24H", 13)])
def test_a_day_is_a_calendar_day_and_24_hours_are_not(duration, hour):
    with Engine(clock=ManualClock(datetime(2030, 3, 30, 12, tzinfo=BERLIN)), timezone="Europe/Berlin") as engine:
        start(engine, line(catch("pause", timer(duration))))
        assert engine.jobs.list()[0].due_at == datetime(2030, 3, 31, hour, tzinfo=BERLIN)


def test_after_downtime_a_cycle_fires_once_and_returns_to_its_grid(engine, clock):
    deploy(engine, element("startEvent", "poll", cycle("R/PT5M")))
    began = clock.now()
    clock.advance(timedelta(minutes=32))
    engine.run_until_idle()
    assert engine.instances.count() == 1
    assert [job.due_at for job in engine.jobs.list()] == [began + timedelta(minutes=35)]


POLLING = {
    "start": element("startEvent", "tick", cycle("R3/PT1H")) + flows("tick", "poll"),
    "boundary": line(user_task("work")) + boundary("tick", "work", cycle("R3/PT1H"), False, to="poll"),
}


@pytest.mark.parametrize("position", POLLING)
def test_a_failed_firing_neither_holds_up_its_cycle_nor_doubles_it(engine, clock, position):
    engine.handler("poll")(raising(OSError("down")))
    deploy(engine, POLLING[position], service("poll"))
    if position == "boundary":
        engine.start("main")
    began = clock.now()
    clock.advance(timedelta(hours=1))
    engine.run_until_idle()
    assert [job.retries for job in engine.jobs.list()] == [2, 3]
    engine.handler("poll")(lambda ctx: None)
    clock.advance(timedelta(minutes=1))
    assert engine.run_until_idle() == 1
    assert [job.due_at for job in engine.jobs.list()] == [began + timedelta(hours=2)]
