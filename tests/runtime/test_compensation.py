import pytest

from tests.bpmn import flows, line, service, user_task
from tests.runtime.support import (
    CANCEL,
    COMPENSATE,
    TERMINATE,
    boundary,
    compensated_by,
    deploy,
    each,
    element,
    event,
    event_subprocess,
    recorded,
    start,
    subprocess,
    throw,
)

UNDO = throw("undo", COMPENSATE)
HANDLERS = compensated_by("hotel", "cancelHotel") + compensated_by("flight", "cancelFlight")


def test_completed_work_is_undone_newest_first_and_once(memory):
    calls = recorded(memory)
    start(memory, line(service("hotel"), service("flight"), UNDO, throw("again", COMPENSATE)), HANDLERS)
    assert calls == ["hotel", "flight", "cancelFlight", "cancelHotel"]


def test_a_throw_event_may_name_one_activity(memory):
    calls = recorded(memory)
    undo = throw("undo", '<compensateEventDefinition activityRef="hotel"/>')
    start(memory, line(service("hotel"), service("flight"), undo), HANDLERS)
    assert calls == ["hotel", "flight", "cancelHotel"]


def test_the_throw_event_waits_for_handlers_inside_a_completed_subprocess(memory):
    trip = subprocess("trip", element("task", "hotel"), also=compensated_by("hotel", "refund", "userTask"))
    instance = start(memory, line(trip, UNDO, user_task("after")))
    assert instance.tasks == ["refund"]
    instance.complete("refund")
    assert instance.tasks == ["after"]


def test_each_round_of_a_long_loop_is_undone_with_its_own_item(engine):
    items, calls = list(range(60)), recorded(engine, lambda ctx: ctx["item"])
    book = element("task", "book", each('isSequential="true"'))
    start(engine, line(book, user_task("pause"), UNDO), compensated_by("book", "unbook"), items=items).complete("pause")
    assert calls == items[::-1]


def test_a_cancelled_transaction_stops_listening_compensates_and_leaves_by_its_boundary_event(memory):
    steps = '<startEvent id="in"/>' + element("task", "book") + element("endEvent", "abort", CANCEL)
    inside = steps + flows("in", "book", "abort") + compensated_by("book", "refund", "userTask")
    events = boundary("cancelled", "trip", CANCEL) + boundary("news", "trip", event("message", "A"))
    instance = start(memory, line(element("transaction", "trip", inside)), events)
    assert instance.waits == ["refund"]
    instance.complete("refund")
    assert instance.tasks == ["cancelledTask"]


def escalating_refund():
    """A subprocess whose compensation is a user task, and an event on it that does not interrupt."""
    trip = subprocess("trip", element("task", "hotel"), also=compensated_by("hotel", "refund", "userTask"))
    return trip, boundary("told", "trip", event("escalation", "A"), interrupting=False)


def test_a_completed_subprocess_hears_its_handlers_escalation(engine):
    trip, told = escalating_refund()
    instance = start(engine, line(trip, UNDO, user_task("after")), told)
    engine.tasks.escalate(instance.task("refund").id, "A")
    instance.complete("refund")
    assert instance.tasks == ["after", "toldTask"]


@pytest.mark.parametrize("order", [("refund", "toldTask"), ("toldTask", "refund")])
def test_the_escalations_path_inside_a_completed_subprocess_is_part_of_its_compensation(memory, order):
    trip, told = escalating_refund()
    instance = start(memory, line(subprocess("holiday", trip, also=told), UNDO, user_task("after")))
    memory.tasks.escalate(instance.task("refund").id, "A")
    instance.complete(order[0])
    assert instance.tasks == [order[1]]
    instance.complete(order[1])
    assert instance.tasks == ["after"]


def test_a_terminate_event_on_that_path_ends_the_compensation_of_its_subprocess(memory):
    trip, told = escalating_refund()
    stop = element("endEvent", "stop", TERMINATE) + flows("toldTask", "stop")
    instance = start(memory, line(subprocess("holiday", trip, also=told + stop), UNDO, user_task("after")))
    memory.tasks.escalate(instance.task("refund").id, "A")
    instance.complete("toldTask")
    assert instance.tasks == ["after"]


def test_a_handlers_error_passes_a_completed_subprocess_for_the_events_around_the_throw_event(memory):
    trip, _ = escalating_refund()
    holiday = subprocess("holiday", trip, UNDO, also=boundary("inner", "trip", event("error", "A")))
    instance = start(memory, line(holiday), boundary("outer", "holiday", event("error", "A")))
    memory.tasks.raise_error(instance.task("refund").id, "A")
    assert instance.tasks == ["outerTask"]


def test_a_completed_subprocess_hears_nothing_once_a_migration_has_moved_it_into_a_scope_that_never_ran(memory):
    trip, told = escalating_refund()
    rest = user_task("pause"), UNDO
    instance = start(memory, line(trip, *rest), told)
    around = event_subprocess("around", event("escalation", "A"), interrupting=False)
    deploy(memory, line(subprocess("holiday", trip, also=told), *rest), around)
    memory.instances.migrate(instance.id)
    instance.complete("pause")
    memory.tasks.escalate(instance.task("refund").id, "A")
    assert instance.tasks == ["aroundTask", "refund"]
