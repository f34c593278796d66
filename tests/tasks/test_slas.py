from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpmnkit import Conflict, Engine, InvalidInput, NotFound
from bpmnkit.clock import MICROSECOND, to_datetime, to_micros
from bpmnkit.tasks import Calendar, Level, having, of_type
from tests.tasks.support import (
    ALICE,
    HOUR,
    MANAGERS,
    actions,
    boundary,
    deploy,
    extensions,
    offer,
    properties,
    start,
    wait,
    waiting_at,
)  # fmt: skip

BERLIN = ZoneInfo("Europe/Berlin")


def promised(engine, *levels, **model):
    engine.sla.define("review", within=4 * HOUR, warn_before=HOUR)
    engine.sla.define_escalation("review", *levels)
    return offer(engine, **model)


def test_a_plain_task_has_no_sla_and_no_job(memory):
    task = offer(memory, 'camunda:dueDate="PT1H"')
    assert (task.sla, memory.sla.list(), memory.jobs.list()) == (None, [], [])
    with pytest.raises(NotFound):
        memory.sla.get(task.id)


def test_an_sla_is_satisfied_or_cancelled_with_its_task(memory, clock):
    done, dropped = promised(memory), start(memory)
    assert (done.sla.status, done.sla.due_at, done.due_at) == ("active", clock.now() + 4 * HOUR, None)
    memory.tasks.complete(done.id)
    memory.instances.cancel(dropped.instance_id)
    assert [sla.status for sla in memory.sla.list()] == ["satisfied", "cancelled"]
    assert memory.jobs.list() == []


def test_it_is_warned_then_breached_and_stays_breached(engine, clock):
    task = promised(engine)
    wait(engine, clock, 3 * HOUR - MICROSECOND)
    assert engine.sla.get(task.id).warned_at is None
    wait(engine, clock, MICROSECOND)
    assert (engine.sla.get(task.id).warned_at, engine.sla.get(task.id).status) == (clock.now(), "active")
    wait(engine, clock, 2 * HOUR)
    assert [sla.breached_at for sla in engine.sla.list(status="breached")] == [task.sla.due_at]
    assert engine.tasks.complete(task.id).sla_status == "breached"
    assert actions(engine, task) == ["create", "sla_warned", "sla_breached", "complete"]


def test_a_late_completion_is_a_breach_even_if_no_timer_ran(memory, clock):
    task = promised(memory)
    clock.advance(4 * HOUR)
    with pytest.raises(Conflict, match="breached"):
        memory.sla.extend(task.id, HOUR, "too late")
    assert memory.tasks.complete(task.id).sla_status == "breached"
    assert actions(memory, task) == ["create", "(extend_sla)", "sla_breached", "complete"]


def test_pausing_and_extending_move_the_deadline(memory, clock):
    task = promised(memory)
    wait(memory, clock, 3 * HOUR)
    assert memory.sla.pause(task.id, "waiting for the customer").due_at is None
    wait(memory, clock, 10 * HOUR)
    assert memory.sla.resume(task.id, "they answered").due_at == clock.now() + HOUR
    extended = memory.sla.extend(task.id, 2 * HOUR, "more to read")
    assert (extended.due_at, extended.warned_at) == (clock.now() + 3 * HOUR, None)
    wait(memory, clock, 3 * HOUR)
    steps = ["sla_warned", "pause_sla", "resume_sla", "extend_sla", "sla_warned", "sla_breached"]
    assert actions(memory, task)[1:] == steps
    assert memory.tasks.audit(task.id)[4].after == {"sla_due_at": clock.now()}


@pytest.mark.parametrize("verb", ["pause", "waive"])
def test_each_act_needs_a_reason(memory, verb):
    with pytest.raises(InvalidInput, match="needs a reason"):
        getattr(memory.sla, verb)(promised(memory).id, "")


def test_waiving_stops_the_escalation_and_works_after_the_end(memory, clock):
    task, ended = promised(memory, Level(after=HOUR, priority=99)), start(memory)
    wait(memory, clock, 4 * HOUR)
    memory.tasks.complete(ended.id)
    assert [memory.sla.waive(one.id, "an outage").status for one in (task, ended)] == ["waived"] * 2
    wait(memory, clock, 4 * HOUR)
    assert memory.tasks.get(task.id).priority == 50


def test_each_level_is_taken_once_by_any_worker(engine, url, clock):
    task = promised(
        engine,
        Level(after=2 * HOUR, message="Late"),
        Level(notify=["lead"], priority=80),
        Level(after=HOUR, add_group="seniors", reassign="sue", priority=60),
        beside=boundary('<messageEventDefinition messageRef="m"/>', 'cancelActivity="false"'),
        declarations='<message id="m" name="Late"/>',
    )
    engine.tasks.claim(task.id, ALICE)
    with Engine(url, clock=clock) as worker:
        wait(worker, clock, 4 * HOUR)
        assert (engine.tasks.get(task.id).priority, engine.sla.get(task.id).level) == (80, 1)
        wait(worker, clock, 9 * HOUR)
        wait(worker, clock, 9 * HOUR)

    now = engine.tasks.get(task.id)
    assert (now.priority, now.assignee, now.candidate_groups) == (80, "sue", ("managers", "seniors"))
    assert waiting_at(engine, task) == ["aside", "review"]
    assert [record.details for record in engine.tasks.audit(task.id) if record.action == "sla_escalated"] == [
        {"level": 1, "notify": ["lead"]},
        {"level": 2, "notify": []},
        {"level": 3, "notify": [], "message": "Late", "delivered": True},
    ]
    assert engine.jobs.list() == []


def test_an_escalations_message_may_interrupt_the_task(memory, clock):
    event = {"beside": boundary('<messageEventDefinition messageRef="m"/>')}
    task = promised(memory, Level(message="Late"), declarations='<message id="m" name="Late"/>', **event)
    wait(memory, clock, 4 * HOUR)
    assert (memory.tasks.get(task.id).status, waiting_at(memory, task)) == ("cancelled", ["aside"])


def test_a_suspended_instance_is_escalated_once_it_is_resumed(memory, clock):
    task = promised(memory, Level(priority=99))
    memory.instances.suspend(task.instance_id)
    wait(memory, clock, 5 * HOUR)
    assert memory.tasks.get(task.id).priority == 50
    memory.instances.resume(task.instance_id)
    memory.run_until_idle()
    assert memory.tasks.get(task.id).priority == 99


def test_the_first_definition_that_fits_applies(memory, clock):
    memory.sla.define(of_type("review") & having(severity="high"), within=HOUR)
    memory.sla.define("review", within=8 * HOUR)
    memory.sla.define_escalation(having(severity="high"), Level(priority=99))
    deploy(memory, MANAGERS, extensions(properties(severity="${severity}")))
    tasks = [start(memory, {"severity": severity}) for severity in ("high", "low")]
    assert [task.sla.due_at - clock.now() for task in tasks] == [HOUR, 8 * HOUR]
    wait(memory, clock, 8 * HOUR)
    assert [task.priority for task in memory.tasks.list()] == [99, 50]


def test_recalculation_keeps_extensions_and_breaches(engine, clock):
    without = offer(engine)
    breached = promised(engine)
    wait(engine, clock, 4 * HOUR)
    engine.start_many("main", [{}] * 210)
    extended = start(engine)
    engine.sla.extend(extended.id, HOUR, "why")
    engine.sla.define("review", within=10 * HOUR)

    assert (engine.sla.recalculate("a new rule"), engine.sla.recalculate("again")) == (212, 0)

    left = [engine.sla.get(task.id).due_at - clock.now() for task in (without, breached, extended)]
    assert left == [6 * HOUR, 0 * HOUR, 11 * HOUR]
    assert engine.tasks.audit(extended.id)[-1].reason == "a new rule"
    wait(engine, clock, 9 * HOUR)
    assert engine.tasks.count(sla_status="breached") == 2


def test_a_pause_gives_back_working_time_only(memory, clock):
    clock.set(datetime(2027, 3, 5, 15, tzinfo=UTC))  # a Friday
    memory.sla.define("review", within=4 * HOUR, calendar=Calendar())
    task = offer(memory)
    memory.sla.pause(task.id, "why")
    clock.advance(timedelta(days=2))
    assert memory.sla.resume(task.id, "why").due_at == datetime(2027, 3, 8, 13, tzinfo=UTC)


@pytest.mark.parametrize(
    ("calendar", "begin", "hours", "end"),
    [
        ({}, "2027-03-05 16:00", 2, "2027-03-08 10:00"),
        ({}, "2027-03-06 12:00", 8, "2027-03-08 17:00"),
        ({"country": "de"}, "2027-03-25 16:00", 2, "2027-03-30 10:00"),  # Easter, and the clocks change
        ({"country": "DE"}, "2027-01-05 16:00", 2, "2027-01-06 10:00"),
        ({"country": "DE", "subdivision": "by"}, "2027-01-05 16:00", 2, "2027-01-07 10:00"),
        ({"closed": [date(2027, 3, 8)]}, "2027-03-05 16:00", 2, "2027-03-09 10:00"),
        ({"closed": ["2027-03-08"]}, "2027-03-05 16:00", 2, "2027-03-09 10:00"),
        ({"hours": {"Sunday - Thu": "8:00-12:00, 13:00 - 17:00"}}, "2027-03-05 09:00", 5, "2027-03-07 14:00"),
        ({"hours": {"mon-sun": "00:00-24:00"}}, "2027-03-27 12:00", 24, "2027-03-28 13:00"),
        ({"hours": {"mon-sun": "00:00-24:00"}}, "2027-10-30 12:00", 24, "2027-10-31 11:00"),
    ],
)
def test_business_time(calendar, begin, hours, end):
    begin, end = (datetime.fromisoformat(text).replace(tzinfo=BERLIN) for text in (begin, end))
    found = Calendar("Europe/Berlin", **calendar).after(to_micros(begin), hours * HOUR // MICROSECOND)
    assert to_datetime(found) == end


@given(st.integers(1_790_000_000, 1_890_000_000), st.integers(0, 500 * 3600))
def test_the_working_time_up_to_a_deadline_is_what_was_allowed(begin, seconds):
    calendar = Calendar("Europe/Berlin", {"mon-fri": "09:00-17:00", "sun": "01:00-04:00"}, "DE")
    assert calendar.between(begin * 10**6, calendar.after(begin * 10**6, seconds * 10**6)) == seconds * 10**6


@pytest.mark.parametrize(
    "calendar",
    [
        {"zone": "Mars/Olympus"},
        {"country": "XX"},
        {"hours": {}},
        {"hours": "09:00-17:00"},
        {"hours": {"weekdays": "09:00-17:00"}},
        {"hours": {"mon": "17:00-09:00"}},
        {"hours": {"mon": "09:00-17:00, 16:00-18:00"}},
        {"closed": ["8.3.2027"]},
    ],
    ids=str,
)
def test_a_faulty_calendar_is_refused_as_it_is_defined(memory, calendar):
    with pytest.raises(InvalidInput):
        memory.sla.define("review", within=HOUR, calendar=Calendar(**calendar))
