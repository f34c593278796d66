import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit.errors import BpmnError
from bpmnkit.expressions import BUILT_IN_LANGUAGES, ExpressionError, compile_script, inspect, run_for_effect
from bpmnkit.limits import Limits
from bpmnkit.model.expression import TaskData
from tests.expressions.world import NOW, World

both = pytest.mark.parametrize("language", ["javascript", "python"])

TYPED = {
    "at": datetime(2030, 5, 1, 12, 0, 0, 123456, tzinfo=UTC),
    "day": date(2030, 5, 1),
    "wait": timedelta(hours=3, microseconds=1),
    "price": Decimal("19.990"),
    "id": UUID(int=7),
    "raw": b"\x00\xff",
    "huge": 2**70,
    "$": {"$": "date", "value": 1},
    "__proto__": [None, True, 1.5, "Grüße 東京"],
}


def run(language, source, world=None):
    return compile_script(language, source)(world or World())


class Directory:
    def __init__(self):
        self.asked = []

    def last_name(self, login):
        self.asked.append(login)
        return login.upper()

    def stamp(self, context):
        context.set("n", context.get("n") + 100)

    def connect(self):
        return object()

    def fail(self):
        raise KeyError("down")


@both
def test_a_script_reads_variables_and_its_last_expression_is_its_value(language):
    assert run(language, "\n    a * b + order['total']\n  ", World({"a": 2, "b": 3, "order": {"total": 4}})) == 10


@both
def test_writes_go_through_execution_and_are_seen_at_once(language):
    world = World({"n": 1, "old": 0})
    source = """
        execution.setVariable('n', n + 1)
        execution.setVariableLocal('m', execution.getVariable('n') * 10)
        execution.removeVariable('old')
        scratch = [execution.getVariable('m'), execution.hasVariable('old'), execution.getVariable('never')]
        scratch
    """
    assert run(language, source, world) == [20, False, None]
    assert (world.variables, world.locals) == ({"n": 2}, {"m": 20})


@both
def test_execution_connector_and_task_answer_as_in_camunda(language):
    world = World({"response": "ok"}, task=TaskData(id="t", element_id="review"))
    source = """
        task.setAssignee(execution.getProcessBusinessKey())
        task.addCandidateGroup(connector.getVariable('response'))
        task.getExecution().setVariable('who', task.assignee + execution.currentActivityId)
    """
    run(language, source, world)
    assert (world.task.assignee, world.task.candidate_groups) == ("key-1", ["ok"])
    assert world.variables["who"] == "key-1step"


@both
def test_typed_values_come_back_as_they_went_in(language):
    world = World({"data": TYPED})
    result = run(language, "execution.setVariable('copy', execution.getVariable('data')); data", world)
    assert repr(result) == repr(world.variables["copy"]) == repr(TYPED)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["$", "value", "a"]), inner),
    max_leaves=8,
)


@both
@settings(derandomize=True, max_examples=60, deadline=None)
@given(value=JSON_VALUES)
def test_any_json_value_survives_the_trip(language, value):
    assert run(language, "value", World({"value": value})) == value


@both
def test_a_variable_that_is_not_mentioned_is_not_loaded(language):
    world = World({"n": 1, "scan": "x" * 5_000_000, "part_1": 5})
    assert run(language, "n + execution.getVariable('part' + '_1')", world) == 6
    assert world.loaded == {"n", "part_1"}


@both
def test_exposed_methods_run_once_each_and_in_order(language):
    directory = Directory()
    world = World({"n": 1}, objects={"user": directory, "double": lambda n: n * 2})
    source = """
        execution.setVariable('n', 2)
        name = user.lastName('a') + user.lastName('b')
        user.stamp(execution)
        result = [name, double(execution.getVariable('n'))]
        result
    """
    assert run(language, source, world) == ["AB", 204]
    assert directory.asked == ["a", "b"]
    assert world.invoked == ["user.lastName", "user.lastName", "user.stamp", "double"]


@both
def test_the_applications_exception_passes_through(language):
    with pytest.raises(KeyError, match="down"):
        run(language, "user.fail()", World(objects={"user": Directory()}))


@both
@pytest.mark.parametrize("source", ["user.connect()", "user.__dict__", "execution._environment", "[execution]"])
def test_nothing_but_data_comes_out(language, source):
    with pytest.raises(ExpressionError):
        run(language, source, World(objects={"user": Directory()}))


@both
def test_a_value_that_nobody_keeps_need_not_be_data(language):
    world = World(objects={"user": Directory()})
    run_for_effect(compile_script(language, "user.connect()"), world)
    assert world.invoked == ["user.connect"]


@both
def test_spin(language):
    world = World({"car": '{"price": 9, "tags": ["a"], "owner": null}'})
    source = """
        node = S(car)
        node.prop('tags').append('b')
        execution.setVariable('car', node.prop('sold', JSON(car).prop('owner').isNull()))
        tags = node.prop('tags').toString()
        result = [node.prop('price').numberValue(), node.jsonPath('$.tags[1]').stringValue(), tags]
        result
    """
    assert run(language, source, world) == [9, "b", '["a","b"]']
    assert world.variables["car"] == {"price": 9, "tags": ["a", "b"], "owner": None, "sold": True}


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("javascript", "throw new BpmnError('LATE', 'too late')"),
        ("JavaScript", "throw new org.camunda.bpm.engine.delegate.BpmnError('LATE', 'too late')"),
        ("js", "var E = Java.type('org.camunda.bpm.engine.delegate.BpmnError'); throw new E('LATE', 'too late')"),
        ("python", "raise BpmnError('LATE', 'too late')"),
        ("python", "from org.camunda.bpm.engine.delegate import BpmnError; raise BpmnError('LATE', 'too late')"),
    ],
)
def test_a_script_throws_a_bpmn_error_and_keeps_its_writes(language, source):
    world = World()
    with pytest.raises(BpmnError) as raised:
        run(language, f"execution.setVariable('tried', 1)\n{source}", world)
    assert (raised.value.code, raised.value.message, world.variables) == ("LATE", "too late", {"tried": 1})


@both
@pytest.mark.parametrize(("source", "cause"), [("1\nnope + 1", "nope.*line 2"), ("1 +* 2", "SyntaxError")])
def test_a_failure_names_its_cause(language, source, cause):
    with pytest.raises(ExpressionError, match=cause):
        run(language, source)


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("javascript", "for (;;) try { for (;;); } catch (error) {}"),
        ("javascript", "/(a+)+$/.test('a'.repeat(50) + '!')"),
        ("javascript", "for (;;) execution.getId()"),
        ("python", "while True: pass"),
        ("python", "while True: execution.getId()"),
        ("python", "while True:\n  try: execution.getId()\n  except BaseException: pass"),
    ],
)
def test_the_time_limit_holds(language, source):
    with pytest.raises(ExpressionError, match="script_seconds"):
        run(language, source, World(limits=Limits(script_seconds=0.1)))


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("javascript", "const all = []; for (;;) all.push('x'.repeat(1e5) + all.length, [1, 2])"),
        ("javascript", "new Uint8Array(1e8).length"),
        ("javascript", "let last = null; for (;;) last = { last }; throw new Error('never')"),
        ("python", "len('x' * 10**8)"),
    ],
)
def test_the_memory_limit_holds(language, source):
    with pytest.raises(ExpressionError, match="script_bytes"):
        run(language, source, World(limits=Limits(script_bytes=8_000_000, script_seconds=20)))


@pytest.mark.parametrize(
    ("source", "value"),
    [("[id, type, max]", [7, "rush", 9]), ("sum = sum([1, 2])\nsum", 3), ("[n for n in [id]]", [7])],
)
def test_a_variable_hides_a_python_built_in_that_the_script_does_not_call(source, value):
    assert run("python", source, World({"id": 7, "type": "rush", "max": 9, "sum": 0, "in": 1})) == value


def test_a_script_that_ends_in_a_promise_is_not_taken_for_finished():
    with pytest.raises(ExpressionError, match="nothing here waits"):
        run("javascript", "(async () => { await 0; execution.setVariable('done', true) })()", World())


def test_a_variables_name_may_start_with_a_dollar_sign():
    assert run("javascript", "`${$net} ${tax}`", World({"$net": 5, "tax": 1})) == "5 1"


@pytest.mark.parametrize(
    "source", ["throw null", "const cause = null; throw (cause)", "throw 'null'", "throw 'InternalError: interrupted'"]
)
def test_what_a_script_throws_is_not_taken_for_a_limit(source):
    with pytest.raises(ExpressionError, match=r"^the script failed: (null|InternalError)"):
        run("javascript", source, World())


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("javascript", "require('fs').readFileSync(path)"),
        ("javascript", "std.open(path, 'r')"),
        ("javascript", "process.env.BPMNKIT_TEST_SETTING"),
        ("javascript", "fetch.name"),
        ("javascript", "Java.type('java.io.File')"),
        ("javascript", "function again() { again() } again()"),
        ("javascript", "const loop = []; loop.push(loop); loop"),
        ("python", "open(path).read()"),
        ("python", "import os; os.environ['BPMNKIT_TEST_SETTING']"),
        ("python", "import socket"),
        ("python", "import subprocess"),
    ],
)
def test_there_is_no_file_network_or_environment(language, source, tmp_path, monkeypatch):
    monkeypatch.setenv("BPMNKIT_TEST_SETTING", "1")
    (tmp_path / "note.txt").write_text("private")
    with pytest.raises(ExpressionError, match="the script failed"):
        run(language, source, World({"path": str(tmp_path / "note.txt")}))


@both
def test_one_run_leaves_nothing_for_the_next(language):
    run(language, "leftover = 1")
    with pytest.raises(ExpressionError, match="leftover"):
        run(language, "leftover")


@both
def test_scripts_run_side_by_side(language):
    script = compile_script(language, "n * 2")
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: script(World({"n": n})), range(20))) == list(range(0, 40, 2))


@pytest.mark.parametrize(
    ("language", "source"),
    [("javascript", "new Date()"), ("python", "from datetime import datetime, timezone\ndatetime.now(timezone.utc)")],
)
def test_the_clock_is_the_engines(language, source):
    assert run(language, source) == NOW


@both
def test_printing_is_logged(language, caplog):
    with caplog.at_level(logging.INFO, "bpmnkit.scripts"):
        run(language, "print('hello', 1)\nexecution.getId()")
    assert caplog.messages == ["hello 1"]


def test_javascript_stores_what_it_changed_in_place_and_leaves_the_original():
    items, order = ["a"], {"total": 1.0}
    world = World({"items": items, "order": order, "due": NOW})
    run("javascript", "items.add('b'); due.setUTCDate(8); order.get('total') + items.size()", world)
    assert world.variables == {"items": ["a", "b"], "order": order, "due": NOW + timedelta(days=1)}
    assert items == ["a"]
    assert world.variables["order"] is order


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("var n = execution.getVariable('n') + 1; n", 8),
        ("const n = 1; n", 1),
        ("order.prop('total').numberValue() + price * 2", 125),
        ("order.size === undefined && order.value === undefined", True),
        ("S(execution.getVariableTyped('order').getValueSerialized()).hasProp('total')", True),
        ("var list = new java.util.ArrayList(); list.add('Gold'.equals('Gold')); list", [True]),
        ("JSON.stringify({...order, price})", '{"total":120,"price":2.5}'),
        (
            "var drawn = Math.random(); execution.setVariable('drawn', drawn); "
            "execution.getVariables().drawn === drawn",
            True,
        ),
    ],
)
def test_javascript_as_camunda_models_write_it(source, value):
    assert run("javascript", source, World({"n": 7, "order": {"total": 120}, "price": Decimal("2.5")})) == value


def test_python_computes_with_typed_values():
    source = "[data['price'] * 2, data['at'] + data['wait'], str(data['id'])]"
    expected = [Decimal("39.980"), TYPED["at"] + TYPED["wait"], str(TYPED["id"])]
    assert run("python", source, World({"data": TYPED})) == expected


def test_juel_is_a_script_language_whose_use_can_be_inspected():
    script = compile_script("JUEL", "\n  ${n + 1}\n")
    assert script(World({"n": 1})) == 2
    assert (inspect(script).reads, inspect(script).opaque) == ({"n"}, False)


@pytest.mark.parametrize("language", ["Groovy", "JavaScript"])
def test_a_registered_runner_comes_first(language):
    world = World(languages={language.lower(): lambda source, environment: source.upper()})
    assert run(language, "abc", world) == "ABC"


def test_an_unknown_language_says_what_to_register():
    assert "groovy" not in BUILT_IN_LANGUAGES
    with pytest.raises(ExpressionError, match=r"engine.script_language\('groovy', runner\)"):
        run("groovy", "println 1")


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "bpmnkit.expressions.scripts.javascript", raising=False)
    monkeypatch.setitem(sys.modules, "quickjs", None)
    with pytest.raises(ExpressionError, match=r"bpmnkit\[javascript\]"):
        run("javascript", "1")


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("new Date().getHours()", 4),
        ("new Date().getTimezoneOffset()", 300),
        ("String(new Date())", "Mon Jan 07 2030 04:00:00 GMT-0500"),
        ("new Date(String(new Date())).getHours()", 4),
        ("day.getDate()", 7),
        ("new Date(2030, 6, 1).toISOString()", "2030-07-01T04:00:00.000Z"),
        ("new Date('2030-07-01T12:00').toISOString()", "2030-07-01T16:00:00.000Z"),
        ("new Date('July 1, 2030 12:00').toISOString()", "2030-07-01T16:00:00.000Z"),
        ("new Date('2030-07-01T12:00+02:00').toISOString()", "2030-07-01T10:00:00.000Z"),
        ("new Date('2030-07-01').toISOString()", "2030-07-01T00:00:00.000Z"),
        ("new Date(2030, 2, 10, 2, 30).getHours()", 3),
        ("new Date(2030, 10, 3, 1, 30).getTimezoneOffset()", 240),
        ("var d = new Date(); d.setMonth(6); d.toISOString()", "2030-07-07T08:00:00.000Z"),
        ("String(new Date('never'))", "Invalid Date"),
    ],
)
def test_javascripts_local_time_is_the_engines(source, value):
    world = World({"day": date(2030, 1, 7)}, now=NOW.astimezone(ZoneInfo("America/New_York")))
    assert run("javascript", source, world) == value
