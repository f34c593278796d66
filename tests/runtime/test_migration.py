from datetime import timedelta

import pytest

from bpmnkit import runtime
from bpmnkit.persistence.work import Work
from tests.bpmn import line, service, timer, user_task
from tests.runtime.support import (
    COMPENSATE,
    boundary,
    compensated_by,
    deploy,
    each,
    element,
    event,
    recorded,
    start,
    subprocess,
    throw,
)

WORK = user_task("work")


def test_a_renamed_task_keeps_its_id_and_goes_the_new_way(memory):
    instance = start(memory, line(WORK))
    id = instance.task("work").id
    deploy(memory, line(user_task("review"), user_task("added")))
    memory.instances.migrate(instance.id, mapping={"work": "review"})
    memory.tasks.complete(id)
    assert instance.tasks == ["added"]


def test_events_are_kept_dropped_and_armed(memory, clock):
    instance = start(memory, line(WORK), boundary("kept", "work", timer("PT1H")), boundary("old", "work", timer("P1D")))
    due = clock.now() + timedelta(hours=1)
    deploy(memory, line(WORK), boundary("kept", "work", timer("PT9H")), boundary("new", "work", event("message", "A")))
    memory.instances.migrate(instance.id)
    assert (instance.waits, [job.due_at for job in memory.jobs.list()]) == (["kept", "new", "work"], [due])


def test_completed_work_is_compensated_by_the_new_handler(memory):
    calls, undo = recorded(memory), throw("undo", COMPENSATE)
    instance = start(memory, line(element("task", "book"), WORK, undo), compensated_by("book", "old"))
    deploy(memory, line(element("task", "reserve"), WORK, undo), compensated_by("reserve", "new"))
    memory.instances.migrate(instance.id, mapping={"book": "reserve"})
    instance.complete("work")
    assert calls == ["new"]


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        (user_task("other"), "the new version has no work"),
        (service("work"), "it is a userTask, but work is a serviceTask"),
        (user_task("work", body=each()), "it is a userTask, but work is a parallel multi-instance userTask"),
        (subprocess("scope", WORK), "it is inside main, but work is inside scope"),
    ],
)
def test_what_cannot_move_is_named(memory, new, problem):
    instance = start(memory, line(WORK))
    deploy(memory, line(new))
    work = Work(memory._store)
    assert runtime.migrate(work, work.instance(instance.id), work.find_definition("main"), {}) == [f"work: {problem}"]
