from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit import DoNotRetry, Engine, InvalidInput
from tests.bpmn import job, line, model, user_task
from tests.operations import models


def found(engine, **filters):
    instances = engine.instances.list(**filters)
    assert engine.instances.count(**filters) == len(instances)
    return [instance.business_key for instance in instances]


def test_instances_are_found_by_what_an_operator_knows(engine, clock):
    @engine.handler("charge")
    def charge(ctx):
        if ctx["amount"] > 100:
            raise DoNotRetry("too much")

    engine.deploy(model(line(job("charge"), user_task("ship"))))
    ids = {
        key: engine.start("main", {"amount": n}, business_key=key).id
        for key, n in zip("abc", (1, 10, 500), strict=True)
    }
    engine.run_until_idle()
    clock.advance(timedelta(hours=1))
    engine.instances.cancel(ids["a"])
    engine.deploy(model(line(user_task("ship"))))
    engine.start("main", {"amount": 10, "note": ',"charge","",{'}, business_key="d")

    assert found(engine, process="main", version=1) == ["a", "b", "c"]
    assert found(engine, status="cancelled") == found(engine, ended_after=clock.now()) == ["a"]
    assert found(engine, business_key="b") == found(engine, ids=[ids["b"]]) == ["b"]
    assert found(engine, element_id="ship") == found(engine, variables={"amount": 10}) == ["b", "d"]
    assert found(engine, element_id="charge") == found(engine, incident=True) == ["c"]
    assert found(engine, incident=False, started_before=clock.now()) == ["a", "b"]
    assert found(engine, variables={"amount": 1}) == ["a"]
    newest = engine.instances.list(variables={"amount": 10}, order="newest", limit=1)
    assert [
        i.business_key
        for i in newest + engine.instances.list(variables={"amount": 10}, order="newest", after=newest[0].id)
    ] == ["d", "b"]
    with pytest.raises(InvalidInput, match="no filter 'statos'"):
        engine.instances.list(statos="active")


def test_a_value_is_found_however_it_is_written(engine):
    engine.deploy(model(line()))
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    held = {"price": Decimal("19.90"), "n": 7.0, "at": noon, "to": {"a": 1, "b": 2}, "long": "ü" * 2000, "nul": "a\0%"}
    engine.start("main", held, business_key="it")
    engine.start("main", {"price": "19.9", "n": True, "at": None, "long": "ü" * 2001, "nul": "a\0b"})
    for name, value in {**held, "price": 19.9, "n": 7, "at": noon.astimezone(), "to": {"b": 2, "a": 1}}.items():
        assert found(engine, variables={name: value}) == ["it"]
    assert found(engine, variables={"n": 1}) == found(engine, variables={"to": None}) == []


_values = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.text('ab"\\:,é', max_size=3)
_variables = st.dictionaries(
    st.sampled_from(["a", "ba", 'a"', "é"]), _values | st.lists(_values, max_size=1), max_size=2
)


@settings(max_examples=25)
@given(st.lists(_variables, min_size=1, max_size=6))
def test_a_search_by_value_finds_just_the_instances_that_hold_it(sets):
    def holds(held, wanted):
        return all(
            name in held and held[name] == value and isinstance(value, bool) == isinstance(held[name], bool)
            for name, value in wanted.items()
        )

    with Engine() as engine:
        engine.deploy(model(line()))
        ids = [instance.id for instance in engine.start_many("main", sets)]
        for wanted in sets:
            expected = [id for id, held in zip(ids, sets, strict=True) if holds(held, wanted)]
            assert [instance.id for instance in engine.instances.list(variables=wanted)] == expected


def test_tokens_are_counted_at_every_depth(engine):
    models.bind(engine)
    engine.deploy(*models.files())
    first, _ = engine.start_many("main", [{"ready": False}] * 2)
    tokens = engine.instances.tokens(first.id)
    assert [tokens[id] for id in ("many", "turns", "each", "twice_review", "nested_join", "outer")] == [
        40,
        1,
        2,
        2,
        1,
        1,
    ]
    activity = engine.definitions.activity("main")
    assert (activity.instances, activity.tokens) == (2, {id: 2 * count for id, count in tokens.items()})
    assert [(used.process, used.instances) for used in engine.definitions.usage()] == [("main", 2), ("child", 2)]
    assert engine.instances.count(element_id="nested_overdue") == 0  # it is armed, and no token is there
    (child,) = engine.instances.list(parent_id=first.id)
    assert engine.instances.list(root_id=first.id) == [engine.instances.get(first.id), child]


def test_a_token_inside_a_large_multi_instance_is_found(engine):
    inside = line(user_task("inside"), start="in", end="out")
    engine.deploy(model(line(models.subprocess("each", inside, models.times(40)))))
    engine.start("main", business_key="it")
    assert found(engine, element_id="inside") == ["it"]


def test_jobs_and_incidents_are_grouped_by_element_and_cause(engine):
    @engine.handler("charge")
    def charge(ctx):
        raise (TimeoutError if ctx["n"] % 3 else KeyError)(f"Order {ctx['n']} 100%")

    engine.deploy(model(line(job("charge", retry="R1/PT1S"))))
    engine.start_many("main", [{"n": n} for n in range(3)])
    engine.deploy(model(line(job("charge", retry="R1/PT2S"))))
    engine.start_many("main", [{"n": n} for n in range(3, 6)])
    engine.run_until_idle()
    engine.start("main")

    groups = engine.incidents.groups()
    assert [(g.element_id, g.error_type, g.count) for g in groups] == [
        ("charge", "TimeoutError", 4),
        ("charge", "KeyError", 2),
    ]
    assert engine.incidents.get(groups[0].id).message == groups[0].message == "Order 5 100%"
    assert [(g.status, g.count) for g in engine.jobs.stats(version=2)] == [("failed", 2), ("failed", 1), ("ready", 1)]
    assert [engine.incidents.count(error=part) for part in ("order 4", "0%", "r%1")] == [1, 6, 0]
    assert engine.definitions.activity("main").incidents == {"charge": 3}


def test_a_timeline_has_changes_attempts_and_called_instances(engine, clock):
    engine.handler("flaky")(lambda ctx: {"share": 1 / (ctx.attempt - 1)})
    engine.deploy(model(line(models.call("call", "child"))), model(line(job("flaky")), id="child"))
    id = engine.start("main", {"amount": 5}).id
    engine.start("main")
    for _ in range(2):
        engine.run_until_idle()
        clock.advance(timedelta(minutes=1))

    events = engine.history.list(instance_id=id, called=True)
    assert len({event.instance_id for event in events}) == 2
    assert [(e.name, e.value) for e in events if e.type == "set"] == [("amount", 5), ("amount", 5), ("share", 1.0)]
    (failure,) = (event for event in events if event.type == "failed")
    assert (failure.name, failure.value["attempt"]) == ("ZeroDivisionError", 1)
    assert "test_finding.py" in failure.value["traceback"]
    for order, expected in (("oldest", events), ("newest", events[::-1])):
        paged = []
        while page := engine.history.list(
            instance_id=id, called=True, order=order, limit=3, after=paged[-1].id if paged else None
        ):
            paged += page
        assert paged == expected


@pytest.mark.parametrize("type", [None, "completed"])
def test_the_history_of_all_instances_is_paged_by_time_and_not_by_instance(engine, type):
    engine.deploy(model(line(user_task("review"))))
    engine.start_many("main", [{}] * 8)
    tasks = [engine.tasks.complete(engine.tasks.list()[place].id) for place in (7, 0, 3, 0, 3, 1)]
    events = engine.history.list(type=type)
    reviewed = [event.instance_id for event in events if (event.type, event.element_id) == ("completed", "review")]
    assert reviewed == [task.instance_id for task in tasks]
    for order, expected in (("oldest", events), ("newest", events[::-1])):
        paged = []
        while page := engine.history.list(type=type, order=order, limit=2, after=paged[-1].id if paged else None):
            paged += page
        assert paged == expected
