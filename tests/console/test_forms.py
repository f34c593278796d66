import json
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from starlette.datastructures import FormData

from bpmnkit import Engine
from bpmnkit.server.console import entries, fields
from bpmnkit.server.console.display import Times
from bpmnkit.tasks import Command
from tests.bpmn import line, model, user_task
from tests.console.conftest import visitors
from tests.console.support import ALICE, form_data, form_field, review, start_task

SIZES = '<camunda:value id="s" name="Small"/><camunda:value id="l" name="Large"/>'
FIELDS = form_data(
    form_field("note", required="true"),
    form_field("amount", "long", min="5"),
    form_field("urgent", "boolean"),
    form_field("size", "enum", body=SIZES),
    form_field("by", "date"),
)


class Grade(Enum):
    LOW = 1
    HIGH = 2


class Address(BaseModel):
    zip: str = Field(min_length=5)
    verified: bool


class Part(BaseModel):
    part: "Part | None" = None
    name: str


class Fine(BaseModel):
    amount: Decimal = Field(gt=0)
    grade: Grade
    grounds: list[Literal["late", "false"]]
    witnesses: list[str] = []
    heard_at: datetime | None = None
    address: Address | None = None
    reason: str = "the payload's own"
    parts: list[Part] = []
    main: Part | None = None


@pytest.fixture
def open_task(memory, visit):
    def open_task(content, variables=None):
        memory.deploy(content)
        return visit(ALICE).open(f"/tasks/{start_task(memory, variables).id}")

    return open_task


def submitted(engine):
    (task,) = engine.tasks.list(status="completed")
    return task.submitted


def with_schema(schema):
    return review(f"<bpmnkit:formSchema>{json.dumps(schema)}</bpmnkit:formSchema>")


def test_form_fields_are_submitted_with_their_types(memory, open_task):
    typed = {"note": " fine ", "amount": " 12", "urgent": "true", "size": "l", "by": "2030-03-01"}
    assert "The task is completed" in open_task(review(FIELDS)).submit("Complete", typed).text
    assert submitted(memory) == {"note": "fine", "amount": 12, "urgent": True, "size": "l", "by": date(2030, 3, 1)}


def test_an_empty_field_is_left_out_and_an_empty_box_is_false(memory, open_task):
    open_task(review(FIELDS)).submit("Complete", {"note": "x"})
    assert submitted(memory) == {"note": "x", "urgent": False}


def test_the_engines_objections_stand_at_their_fields_and_what_was_typed_is_kept(memory, open_task):
    typed = {"note": "", "amount": "3", "urgent": "true", "size": "s", "by": "2030-03-01"}
    page = open_task(review(FIELDS)).submit("Complete", typed)
    assert (page.status, page.errors) == (400, {"note": "Is required", "amount": "Must be at least 5"})
    assert page.values("Complete").items() >= typed.items()
    page.submit("Complete", {"note": "x", "amount": "5"})
    assert submitted(memory)["size"] == "s"


@pytest.mark.parametrize("typed", ["1,500", "1 500", "1.5", "twelve", "9" * 5000])
def test_a_number_is_never_guessed_at(memory, open_task, typed):
    page = open_task(review(FIELDS)).submit("Complete", {"note": "x", "amount": typed})
    assert "whole number" in page.errors["amount"]
    assert page.values("Complete")["amount"] == typed
    assert memory.tasks.count() == 1


def test_defaults_are_filled_in_and_a_read_only_field_is_not_sent(memory, open_task):
    content = review(
        form_data(
            form_field("amount", "long", 'defaultValue="7"'),
            form_field("urgent", "boolean", 'defaultValue="true"'),
            form_field("case", attributes='defaultValue="C-1"', readonly="true"),
            form_field("note", attributes='defaultValue="old"'),
        )
    )
    page = open_task(content)
    assert page.root.xpath("//input[@name='field.case'][@disabled]/@value") == ["C-1"]
    page.submit("Complete", {"note": ""})
    assert submitted(memory) == {"amount": 7, "urgent": True, "note": ""}


def test_a_command_gets_its_payload_reason_and_evidence(clock):
    with Engine(clock=clock, timezone="Europe/Berlin") as engine:
        engine.deploy(review())
        engine.tasks.define_contract("review", Command("fine", Fine, needs_reason=True, needs_evidence=True))
        task = start_task(engine)
        typed = {
            "amount": "10.10", "grade": "2", "grounds": ["late", "false"], "witnesses": "Ann\r\n\r\n Ben ",
            "heard_at": "2030-07-01T12:00", "address.zip": "01067", "address.verified": "false",
            "parts": '[{"name": "a"}]', "$reason": "one\r\ntwo", "$evidence": "doc:1\r\ndoc:2",
        }  # fmt: skip
        assert visitors(engine)(ALICE).open(f"/tasks/{task.id}").submit("Fine", typed).status == 200
        assert submitted(engine) == {
            "amount": Decimal("10.10"), "grade": 2, "grounds": ["late", "false"], "witnesses": ["Ann", "Ben"],
            "heard_at": datetime(2030, 7, 1, 10, tzinfo=UTC), "address": {"zip": "01067", "verified": False},
            "reason": "the payload's own", "parts": [{"name": "a", "part": None}], "main": None,
        }  # fmt: skip
        record = engine.tasks.audit(task.id)[-1]
        assert (record.reason, record.evidence) == ("one\ntwo", ("doc:1", "doc:2"))


def test_a_refused_payload_is_marked_in_its_own_commands_form(memory, open_task):
    memory.tasks.define_contract("review", Command("dismiss", needs_reason=True), Command("fine", Fine))
    first = open_task(review())
    page = first.submit("Fine", {"amount": "-1", "address.zip": "1", "parts": "[{}]"})
    assert page.errors.keys() == {"amount", "grade", "address.zip", "address.verified", "parts"}
    assert page.errors["parts"] == "Parts.0.name: Field required"
    assert page.texts("//details[@open]/summary") == ["Fine"]
    assert first.submit("Dismiss").errors.keys() == {"$reason"}


def test_a_json_schema_makes_a_form(memory, open_task):
    properties = {
        "ok": {"type": "boolean", "title": "All well?"},
        "rate": {"type": ["number", "null"], "default": 1.5},
        "on": {"type": "string", "format": "date"},
        "tier": {"oneOf": [{"const": 1, "title": "Gold"}, {"const": 2, "title": "Tin"}]},
        "anything": True,
    }
    page = open_task(with_schema({"type": "object", "required": ["ok"], "properties": properties}))
    assert page.texts("//legend") == ["All well? required"]
    page.submit("Complete", {"ok": "false", "on": "2030-03-01", "tier": "2", "anything": "[1]"})
    assert submitted(memory) == {"ok": False, "rate": 1.5, "on": "2030-03-01", "tier": 2, "anything": [1]}


def test_declared_outputs_make_a_form(memory, open_task):
    outputs = "".join(f'<dataOutput id="{name}" name="{name}"/>' for name in ("approved", "zip", "count"))
    page = open_task(model(line(user_task("review", body=f"<ioSpecification>{outputs}</ioSpecification>"))))
    page.submit("Complete", {"approved": "True", "zip": "01067", "count": "3"})
    assert submitted(memory) == {"approved": True, "zip": "01067", "count": 3}


def test_a_task_without_a_form_takes_a_json_object(memory, open_task):
    page = open_task(review())
    assert "JSON object" in page.submit("Complete", {"": "[1]"}).errors[""]
    page.submit("Complete", {"": '{"approved": true, "$reason": 1}'})
    assert submitted(memory) == {"approved": True, "$reason": 1}


TIMES = Times(datetime(2030, 1, 1, tzinfo=UTC), ZoneInfo("America/New_York"))
WORDS = st.text(st.characters(categories=["L", "N", "P"]), min_size=1)
JSON = st.recursive(st.booleans() | st.integers(-(2**60), 2**60) | WORDS, lambda inner: st.lists(inner, max_size=3))
MOMENTS = st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC))
KINDS = {
    "text": WORDS | WORDS.map(lambda word: f"  {word}\n{word}\n"), "integer": st.integers(-(10**20), 10**20),
    "number": st.floats(allow_nan=False, allow_infinity=False), "date": st.dates(), "datetime": MOMENTS,
    "checkbox": st.just(True), "lines": st.lists(WORDS, min_size=1),
    "json": st.dictionaries(WORDS, JSON | st.dates()), "any": JSON | st.binary(),
}  # fmt: skip


@given(st.one_of(st.tuples(st.just(kind), values) for kind, values in KINDS.items()))
def test_a_value_that_is_not_touched_comes_back_as_it_was(case):
    field = fields.Field(("x",), "X", case[0], initial=case[1])
    posted = FormData([(field.name, entries.prefilled(field, TIMES).text.replace("\n", "\r\n"))])
    assert entries.read([field], posted, TIMES)[0] == {"x": case[1]}


@given(st.sampled_from([*KINDS, "decimal", "choice", "choices"]), st.text() | st.from_regex(r"[-\d.eT:+]{1,25}"))
def test_whatever_is_typed_gives_a_value_or_a_message(kind, typed):
    field = fields.Field(("x",), "X", kind, required=True)
    values, (entry,) = entries.read([field], FormData([(field.name, typed)]), TIMES)
    assert ("x" in values) != bool(entry.error) or not typed.strip()


KEYWORDS = st.sampled_from(["$ref", "type", "properties", "items", "required", "enum", "anyOf", "oneOf", "const",
                            "title", "format", "maxLength", "default", "a"])  # fmt: skip
LEAVES = st.sampled_from([None, True, 3, "#", "#/properties/a", "#/type/x", "object", "array", "string", "date"])
JUNK = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4))


@given(st.dictionaries(KEYWORDS, JUNK), st.dictionaries(st.sampled_from("ab"), st.dictionaries(KEYWORDS, JUNK)))
def test_a_faulty_schema_still_makes_a_form(schema, properties):
    for one in (schema, schema | {"properties": properties}):
        made = fields.of_schema(one, {})
        posted = FormData([(field.name, "1") for field in made])
        assert [entry.field.path for entry in entries.read(made, posted, TIMES)[1]] == [field.path for field in made]
