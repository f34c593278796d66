from datetime import timedelta

import pytest

from bpmnkit import BpmnError, DoNotRetry, ExecutionError, InvalidInput, NotFound, RetryAfter
from tests.bpmn import flows, job, line, model, service, timer, user_task


def failing(error):
    def handler(ctx):
        raise error

    return handler


def test_a_synchronous_failure_rolls_back_and_reaches_the_caller(engine):
    engine.deploy(model(line(user_task("review"), service("boom"))))
    engine.handler("boom")(failing(error := ValueError("no")))
    instance = engine.start("main")
    (task,) = engine.tasks.list()
    with pytest.raises(ExecutionError) as caught:
        engine.tasks.complete(task.id, {"x": 1})
    assert caught.value.__cause__ is error
    assert engine.tasks.list() == [task]
    assert engine.instances.variables(instance.id) == {}


def test_jobs_run_by_priority_and_then_by_age(engine):
    engine.deploy(model(line(job("work", attributes='camunda:jobPriority="${priority}"'))))
    order = []
    engine.handler("work")(lambda ctx: order.append(ctx["name"]))
    for name, priority in zip("abcde", (0, 5, -1, 5, 9), strict=True):
        engine.start("main", {"name": name, "priority": priority})
    assert engine.run_until_idle() == 5
    assert "".join(order) == "ebdac"


@pytest.mark.parametrize("exclusive", ["true", "false"])
def test_of_the_jobs_that_a_job_makes_the_most_urgent_runs_first(engine, exclusive):
    branches = [job(f"p{n}", "work", f'camunda:jobPriority="{n}" camunda:exclusive="{exclusive}"') for n in (1, 3, 2)]
    frame = '<startEvent id="start"/><parallelGateway id="split"/>', job("first", "work")
    engine.deploy(
        model(*frame, *branches, flows("start", "first", "split"), *(flows("split", f"p{n}") for n in (1, 3, 2)))
    )
    order = []
    engine.handler("work")(lambda ctx: order.append(ctx.element_id))
    engine.start("main")
    engine.run_until_idle()
    assert order == ["first", "p3", "p2", "p1"]


def test_an_urgent_job_overtakes_the_exclusive_siblings_that_its_worker_holds(engine):
    child = '<startEvent id="s"/>' + job("low", "work") + job("urgent", "work", 'camunda:jobPriority="9"')
    loop = "<multiInstanceLoopCharacteristics><loopCardinality>20</loopCardinality></multiInstanceLoopCharacteristics>"
    engine.deploy(model(line(f'<subProcess id="each">{loop}{child}{flows("s", "low", "urgent")}</subProcess>')))
    order = []
    engine.handler("work")(lambda ctx: order.append(ctx.element_id))
    engine.start("main")
    engine.run_until_idle()
    assert order == ["low", "urgent"] * 20


def test_a_retry_cycle_ends_in_an_incident_that_can_be_retried(engine, clock):
    engine.deploy(model(line(job("charge", retry="R2/PT10M"))))
    calls = []
    engine.handler("charge")(lambda ctx: calls.append((ctx.attempt, ctx.idempotency_key)) or 1 / (ctx.attempt // 3))
    instance = engine.start("main")
    engine.run_until_idle()
    (waiting,) = engine.jobs.list()
    assert (waiting.retries, waiting.due_at) == (1, clock.now() + timedelta(minutes=10))
    clock.advance(timedelta(minutes=10))
    engine.run_until_idle()
    (incident,) = engine.incidents.list(instance_id=instance.id)
    assert (incident.element_id, incident.error_type, incident.message) == (
        "charge",
        "ZeroDivisionError",
        "division by zero",
    )
    assert "test_jobs.py" in incident.traceback

    engine.incidents.retry(incident.id)
    engine.run_until_idle()
    assert engine.instances.get(instance.id).status == "completed"
    assert calls == [(attempt, calls[0][1]) for attempt in (1, 2, 3)]
    with pytest.raises(NotFound):
        engine.incidents.get(incident.id)


def test_without_a_cycle_three_attempts_back_off_with_jitter(engine, clock):
    engine.deploy(model(line(job("boom"))))
    engine.handler("boom")(failing(OSError("down \0")))
    engine.start_many("main", [{}] * 10)
    for shortest, longest in ((2.5, 7.5), (10, 30)):
        assert engine.run_until_idle() == 10
        pauses = {(waiting.due_at - clock.now()).total_seconds() for waiting in engine.jobs.list()}
        assert len(pauses) > 1 and shortest <= min(pauses) and max(pauses) <= longest
        clock.advance(timedelta(seconds=longest))
    engine.run_until_idle()
    assert engine.incidents.count() == 10


def test_a_handler_can_decide_about_its_next_attempt(engine, clock):
    engine.deploy(model(line(job("later")), id="one"), model(line(job("never")), id="two"))
    engine.handler("later")(failing(RetryAfter(timedelta(hours=2))))
    engine.handler("never")(failing(DoNotRetry("the card is stolen")))
    engine.start("one"), engine.start("two")
    engine.run_until_idle()
    assert engine.jobs.list(element_id="later")[0].due_at == clock.now() + timedelta(hours=2)
    assert [incident.message for incident in engine.incidents.list()] == ["the card is stolen"]


def test_an_uncaught_bpmn_error_fails_the_job(engine):
    engine.deploy(model(line(job("work", retry="R1/PT1S"))))
    engine.handler("work")(failing(BpmnError("NOPE")))
    engine.start("main")
    engine.run_until_idle()
    assert "NOPE" in engine.incidents.list()[0].message


def test_an_incident_ends_with_its_instance(engine):
    engine.deploy(model(line(job("missing", retry="R1/PT1S"))))
    instance = engine.start("main")
    engine.run_until_idle()
    assert "missing" in engine.incidents.list()[0].message
    engine.instances.cancel(instance.id)
    assert engine.incidents.list() == engine.jobs.list() == []


def test_a_chain_of_jobs_does_not_outrun_its_boundary_timer(engine, clock):
    inner = line(*(job(f"t{n}", "slow") for n in range(5)), start="in", end="out")
    deadline = f'<boundaryEvent id="late" attachedToRef="sub">{timer("PT90S")}</boundaryEvent>'
    engine.deploy(
        model(
            line(f'<subProcess id="sub">{inner}</subProcess>'), deadline, user_task("rescue"), flows("late", "rescue")
        )
    )
    ran = []
    engine.handler("slow")(lambda ctx: ran.append(ctx.element_id) or clock.advance(timedelta(minutes=1)))
    engine.start("main")
    engine.run_until_idle()
    assert ran == ["t0", "t1", "t2"]
    assert [task.element_id for task in engine.tasks.list()] == ["rescue"]


def test_one_instance_that_cannot_be_stored_does_not_fail_its_group(engine):
    engine.deploy(model(line(job("first", "work"), job("second", "work", 'camunda:jobPriority="${priority}"'))))
    engine.handler("work")(lambda ctx: None)
    engine.start_many("main", [{"priority": 2**70 if n == 150 else 0} for n in range(200)])
    engine.run_until_idle()
    assert engine.instances.count(status="completed") == 199
    assert [(left.element_id, left.retries) for left in engine.jobs.list()] == [("first", 2)]


@pytest.mark.parametrize("delay", [5, timedelta(seconds=-1), timedelta.max])
def test_retry_after_refuses_a_delay_that_cannot_be_stored(delay):
    with pytest.raises(InvalidInput, match="RetryAfter's delay must be a timedelta"):
        RetryAfter(delay)


def test_retrying_all_checks_its_progress_function_first(memory):
    with pytest.raises(InvalidInput, match="progress must be a function"):
        memory.incidents.retry_all(progress=True)


def test_lists_page_by_id(engine):
    engine.deploy(model(line(job("work"))))
    ids = [instance.id for instance in engine.start_many("main", [{}] * 5)]
    first = engine.instances.list(limit=2)
    assert [found.id for found in first + engine.instances.list(after=first[-1].id)] == ids
    assert [found.instance_id for found in engine.jobs.list(order="newest", limit=2)] == [ids[4], ids[3]]


def test_the_log_names_a_handler_that_is_missing(memory, caplog):
    memory.deploy(model(line(job("charge"))))
    memory.start("main")
    memory.run_until_idle()
    assert '@engine.handler("charge")' in caplog.text
