import dataclasses
import enum
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from bpmnkit import Engine, ExecutionError, InvalidInput, Limits
from bpmnkit.values import decode, encode
from tests.bpmn import job, line, model, service

TYPED = {
    "nothing": None,
    "yes": True,
    "count": 2**70,
    "ratio": 1.0,
    "endless": float("inf"),
    "text": "naïve \0 ✓",
    "moment": datetime(2030, 3, 31, 3, 30, tzinfo=ZoneInfo("Europe/Berlin")),
    "naive": datetime(2030, 1, 1),
    "day": date(2030, 1, 1),
    "span": timedelta(days=-1, microseconds=3),
    "money": Decimal("1.10"),
    "id": UUID(int=7),
    "data": b"\0\xff",
    "nested": {"$": ["date", "x"], "at": [date(2030, 1, 2)]},
    "long": "é" * 5000,
}

scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
    | st.uuids()
    | st.dates()
    | st.datetimes(timezones=st.none() | st.just(UTC)).map(lambda moment: moment.replace(fold=0))
    | st.timedeltas()
    | st.decimals(allow_nan=False)
)
keys = st.sampled_from(["$", '{"$":']) | st.text()


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=10))
def test_any_value_survives_encoding(value):
    assert repr(decode(encode("x", value, Limits()))) == repr(value)


def test_variables_come_back_with_their_types(engine):
    engine.deploy(model(line(job("read"))))
    seen = {}
    engine.handler("read")(seen.update)
    instance = engine.start("main", TYPED)
    engine.run_until_idle()
    assert repr(seen) == repr(engine.instances.variables(instance.id)) == repr(TYPED)


def test_models_and_dataclasses_are_stored_as_their_fields(memory):
    class Colour(enum.Enum):
        RED = "red"

    class Line(pydantic.BaseModel):
        price: Decimal
        colour: Colour

    Order = dataclasses.make_dataclass("Order", ["lines"])
    memory.deploy(model(line()))
    instance = memory.start("main", {"order": Order([Line(price="2.50", colour="red")])})
    assert memory.instances.variables(instance.id) == {
        "order": {"lines": [{"price": Decimal("2.50"), "colour": "red"}]}
    }


def looped():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "value", [object(), {1, 2}, {1: "one"}, [print], "\ud800", looped()], ids=lambda v: type(v).__name__
)
def test_other_values_are_refused_by_name(memory, value):
    memory.deploy(model(line()))
    with pytest.raises(InvalidInput, match="'odd'"):
        memory.start("main", {"odd": value})
    assert memory.instances.count() == 0


def test_a_variable_past_the_limit_is_refused():
    with Engine(limits=Limits(variable_bytes=2000)) as engine:
        engine.deploy(model(line()))
        with pytest.raises(InvalidInput, match="the limit is 2,000"):
            engine.start("main", {"big": "x" * 2001})


def test_a_change_made_in_place_is_kept_unless_the_step_fails(memory):
    memory.deploy(model(line(service("add"), job("add_and_fail"))))
    memory.handler("add")(lambda ctx: ctx["items"].append(2))
    memory.handler("add_and_fail")(lambda ctx: ctx["items"].append(3) or 1 / 0)
    given_items = [1]
    instance = memory.start("main", {"items": given_items})
    with pytest.raises(ExecutionError):
        memory.jobs.run(memory.jobs.list()[0].id)
    assert memory.instances.variables(instance.id) == {"items": [1, 2]}
    assert given_items == [1]


def test_a_large_value_is_stored_once_however_many_steps_pass(engine):
    engine.deploy(model(line(*(job(f"t{n}", "touch") for n in range(100)))))
    engine.handler("touch")(lambda ctx: {"text": ctx["text"]})
    instance = engine.start("main", {"text": "x" * 1_000_000})
    engine.run_until_idle()
    assert engine.instances.variables(instance.id) == {"text": "x" * 1_000_000}
    sizes = "SELECT (SELECT sum(length(text)) FROM bpmnkit_blobs) + (SELECT sum(length(events)) FROM bpmnkit_history)"
    assert engine._store.db.select(sa.text(sizes))[0][0] < 1_100_000


@pytest.mark.parametrize("key", ["a\0b", "k" * 501, 17])
def test_a_business_key_that_cannot_be_stored_is_refused(engine, key):
    engine.deploy(model(line()))
    with pytest.raises(InvalidInput, match="business_key"):
        engine.start("main", business_key=key)
