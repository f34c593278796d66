from tests.bpmn import flows, line, service, user_task
from tests.runtime.support import (
    CANCEL,
    COMPENSATE,
    boundary,
    compensated_by,
    each,
    element,
    event,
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
