import contextlib
import math
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, localcontext
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpmnkit.expressions import (
    ExpressionError,
    UnknownVariable,
    compile_juel,
    compile_template,
    constant,
    handler_name,
    list_of,
    map_of,
    methods,
    to_text,
    variable,
)
from bpmnkit.expressions.values import plain
from bpmnkit.model.expression import MISSING, TaskData
from tests.expressions.world import NOW, World

VARIABLES = {
    "n": 7,
    "digits": "10",
    "s": "Hello",
    "nothing": None,
    "price": Decimal("19.99"),
    "day": date(2030, 1, 31),
    "at": NOW,
    "wait": timedelta(hours=36, seconds=1.5),
    "items": ["a", "b", "c"],
    "order": {"total": 120, "first_name": "Ann", "lines": [{"sku": "A-1"}], "_id": 5, "7": "seven"},
    "json": '{"age": 21, "tags": ["x"], "boss": null}',
}


def evaluate(expression):
    return World(VARIABLES).evaluate("${" + expression + "}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - 4", 3),
        ("6 / 3", 2.0),
        ("-n % 3", -1),
        ("n / 0", math.inf),
        ("digits + 1", 11),
        ("'1.5' + nothing", 1.5),
        ("digits > 9 and digits lt '9'", True),
        ("nothing >= nothing && !(nothing < 1) && nothing != ''", True),
        ("'TRUE' == true", True),
        ("true or missing", True),
        ("false ? 1 : nothing ? 2 : 3", 3),
        ("empty order.absent && not empty items", True),
        ("price * 3 + 0.1", Decimal("60.07")),
        ("price.divide(3, 2, 'HALF_UP')", Decimal("6.66")),
        ("price.setScale(0, 1).intValue()", 19),
        (r"'it\'s } \\'", "it's } \\"),
        ("order.lines[0]['sku']", "A-1"),
        ("order.absent.deeper", None),
        ("items[-1]", None),
        ("order['_id']", 5),
        ("order[n]", "seven"),
        ("order.getTotal()", 120),
        ("order.getFirstName()", "Ann"),
        ("order.entrySet()[0].getKey()", "total"),
        ("items.subList(1, 3)", ["b", "c"]),
        ("n.equals('7') || n.equals(8)", False),
        ("s.substring(1, 3).toUpperCase().concat(n)", "EL7"),
        ("s.compareTo('Help')", -4),
        ("'a,b,,'.split('(,)')", ["a", "b"]),
        ("'a,b,c'.split(',', 2)", ["a", "b,c"]),
        ("'abc'.split('')", ["a", "b", "c"]),
        (r"s.replaceAll('(?<first>H)(e)', '$2${first}\\$')", "eH$llo"),
        (r"'Ä.1'.matches('\\p{Lu}\\Q.\\E\\d')", True),
        ("dateTime().plusMonths(1).minusDays(7).toDate()", datetime(2030, 1, 31, 9, tzinfo=UTC)),
        ("dateTime().withTimeAtStartOfDay().withDayOfWeek(5).dayOfMonth", 11),
        ("dateTime().toString(\"EEE d MMM yy 'at' HH:mm:ss.SSSZZ\")", "Mon 7 Jan 30 at 09:00:00.000+00:00"),
        ("day.plusMonths(1)", date(2030, 2, 28)),
        ("day.withMonthOfYear(4)", date(2030, 4, 30)),
        ("day > now() && now().before(day) && now() == '2030-01-07T10:00:00+01:00'", True),
        ("now() + wait", NOW + VARIABLES["wait"]),
        ("wait.toString()", "PT36H1.5S"),
        ("currentUser()", "carol"),
        ("S(json).prop('age').numberValue() >= 21", True),
        ("JSON(json).prop('boss').isNull()", True),
        ("S(json).prop('tags').elements().size()", 1),
        ("S(json).prop('tags').toString()", '["x"]'),
        ("order.jsonPath('$.lines[0].sku').stringValue()", "A-1"),
        ("execution.processInstance.id", "i-1"),
        ("execution.getVariable('missing')", None),
        ("connector.getVariable('n')", 7),
    ],
)
def test_value(expression, value):
    assert repr(evaluate(expression)) == repr(value)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("n = 7", "found '=' at position 5 .compare with =="),
        ("n +", "expected a value"),
        ("'open", "close the quote"),
        ("s + 1", "the text 'Hello' is not a number"),
        ("!n", "the number 7 is neither true nor false"),
        ("true == 1", "true is not a whole number"),
        ("n % 0", "division by zero"),
        ("items < items", "cannot compare"),
        ("items.size", r"its length is size\(\)"),
        ("items.get(-1)", "out of range"),
        ("s.lenght()", "did you mean 'length'"),
        ("s.length(1)", "does not work with the number 1"),
        ("nothing.equals('a')", r"cannot call equals\(\) on null"),
        ("S(s)", "is not JSON"),
        ("S(json).prop('aeg')", "no property 'aeg'"),
        ("nowe()", "did you mean 'now'"),
        ("execution", "cannot be used as a value"),
        ("execution.setVariable('a')", "does not take"),
    ],
)
def test_an_error_gives_the_cause_and_quotes_the_expression(expression, cause):
    with pytest.raises(ExpressionError, match=cause) as raised:
        evaluate(expression)
    assert expression in str(raised.value)


def test_an_unknown_variable_suggests_a_spelling():
    with pytest.raises(UnknownVariable, match="did you mean 'order'") as raised:
        evaluate("oder.total")
    assert raised.value.name == "oder"


@pytest.mark.parametrize(
    ("text", "value", "is_constant"),
    [
        ("", "", True),
        ("cost: $5 {{n}}", "cost: $5 {{n}}", True),
        (r"\${n}", "${n}", True),
        ("${'a'}", "a", False),
        (" #{n} ", " 7 ", False),
        ("${true}/${nothing}/${6 / 3}/${1e10}/${1e-4}", "true//2.0/1.0E10/1.0E-4", False),
        ("${items} ${order.lines} ${S(order.lines)}", '[a, b, c] [{sku=A-1}] [{"sku":"A-1"}]', False),
    ],
)
def test_text(text, value, is_constant):
    expression = compile_juel(text)
    assert expression(World(VARIABLES)) == value
    assert (expression.text, expression.constant) == (text, value if is_constant else MISSING)


@pytest.mark.parametrize(
    ("expression", "after"),
    [
        ("box.list.add(3)", {"list": [1, 2, 3]}),
        ("box.get('list').remove(0)", {"list": [2]}),
        ("box.getList().clear()", {"list": []}),
        ("box.setList(0)", {"list": 0}),
        ("execution.getVariable('box')['list'].set(1, 5)", {"list": [1, 5]}),
        ("box.put('a', 1)", {"list": [1, 2], "a": 1}),
        ("S(box).prop('a', 1).prop('b', 2).deleteProp('list')", {"a": 1, "b": 2}),
        ("box.prop('list').append(3).insertAt(0, 0)", {"list": [0, 1, 2, 3]}),
        ("box.jsonPath('$.list').elementList().add(3)", {"list": [1, 2, 3]}),
        ("box.keySet().add('other')", {"list": [1, 2]}),
    ],
)
def test_a_change_is_made_on_a_copy_and_stored(expression, after):
    shared = {"list": [1, 2]}
    world = World({"box": shared})
    world.evaluate("${" + expression + "}")
    assert (world.variables, shared) == ({"box": after}, {"list": [1, 2]})


def test_a_change_deep_along_a_json_path_is_stored():
    world = World({"box": {"a": {"list": [1]}}})
    world.evaluate("${box.jsonPath('$.a.list').elementList().add(2)}")
    assert world.variables == {"box": {"a": {"list": [1, 2]}}}


def test_a_read_copies_nothing():
    assert evaluate("execution.getVariable('order').lines") is VARIABLES["order"]["lines"]


def test_execution_and_task_can_be_changed():
    world = World({"old": 1}, task=TaskData(id="t", element_id="review", candidate_users=["ann"]))
    world.evaluate(
        "${execution.setVariableLocal('a', task.taskDefinitionKey)}${execution.removeVariable('old')}"
        "${execution.setProcessBusinessKey(9)}${task.setPriority('80')}${task.setDueDate('P1D')}"
        "${task.addCandidateUser('bob')}${task.deleteCandidateUser('ann')}"
    )
    assert (world.locals, world.variables, world.business_key) == ({"a": "review"}, {}, "9")
    assert (world.task.priority, world.task.due_at) == (80, NOW + timedelta(days=1))
    assert world.task.candidate_users == ["bob"]


def test_days_follow_the_calendar_and_hours_the_clock():
    world = World(now=datetime(2030, 3, 30, 12, tzinfo=ZoneInfo("Europe/Berlin")))
    assert world.evaluate("${dateTime().plusDays(1).hourOfDay} ${dateTime().plusHours(24).hourOfDay}") == "12 13"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" {{ variables.n == 7 && variables['s'] === 'Hello' }} ", True),
        ("{{variables.order.lines[0].sku}}", "A-1"),
        ("{{variables.absent.deeper}}", None),
        ("{{variables.s.nope}}", None),
        ("{{variables.absent == true}}", False),
        ("{{variables.items.length}}", 3),
        ("{{result.approved}}", None),
        ("{{instance.id}}/{{instance.businessKey}} ${n}", "i-1/key-1 ${n}"),
        ("{{session.userId}}", "sam"),
        ("{{now()}}", NOW),
    ],
)
def test_template(text, value):
    assert compile_template(text)(World(VARIABLES)) == value


def test_in_outputs_a_template_sees_the_result_and_the_completer():
    world = World(VARIABLES, result={"approved": True})
    assert compile_template("{{result.approved}} {{session.userId}} {{variables.n}}")(world) == "true carol 7"
    assert world.loaded == {"n"}


def test_the_parsers_building_blocks():
    nested = map_of([(compile_juel("k${n}"), list_of([constant(1), variable("first-name")]))])
    assert nested(World({"n": 7, "first-name": "Ann"})) == {"k7": [1, "Ann"]}
    assert variable("unset", optional=True)(World()) is MISSING
    with pytest.raises(UnknownVariable):
        variable("unset")(World())
    assert [handler_name(text) for text in (" #{ send } ", "${a.b}", "send")] == ["send", None, None]


def test_importing_loads_no_heavy_library():
    heavy = "{'croniter', 'dateutil', 'isodate', 'regex', 'quickjs', 'pydantic_monty', 'pydantic'}"
    code = f"import sys, bpmnkit.expressions; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


seeded = settings(derandomize=True, max_examples=300, deadline=None)
ATOMS = st.sampled_from([*VARIABLES, "0", "-1", "2.5", "1e308", "99999999999", "''", "'('", "true", "null", "(0 / 0)"])
OPERATORS = ["+", "-", "*", "/", "%", "==", "!=", "<", ">=", "&&", "||"]
METHODS = sorted({name for table in (*methods._METHODS.values(), *methods._CHANGES.values()) for name in table})
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("({} {})".format, st.sampled_from(["!", "-", "empty"]), inner)
        | st.builds("({})[{}]".format, inner, inner)
        | st.builds("({}).{}({})".format, inner, st.sampled_from(METHODS), st.lists(inner, max_size=2).map(",".join))
    ),
    max_leaves=5,
)


@seeded
@given(EXPRESSIONS)
def test_any_expression_gives_data_or_an_expression_error_and_spares_shared_values(expression):
    before = repr(VARIABLES)
    with contextlib.suppress(ExpressionError):
        value = evaluate(expression)
        assert repr(plain(value, 100)) == repr(value)
    assert repr(VARIABLES) == before


@seeded
@given(st.text("${}#\\'\"()[].,?:!=-n1e \n", max_size=14))
def test_any_text_compiles_or_is_refused_with_its_source(text):
    try:
        assert compile_juel("${" + text).text == "${" + text
    except ExpressionError as error:
        assert error.expression == "${" + text


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_printed_number_reads_back(number):
    assert World({"text": to_text(number)}).evaluate("${text * 1}") == number


@pytest.mark.parametrize("precision", [3, 28])
@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("${long + 1}", "123456789013.123456789012345678"),
        ("${long - 1}", "123456789011.123456789012345678"),
        ("${long * 2}", "246913578024.246913578024691356"),
        ("${long % 10}", "2.123456789012345678"),
        ("${(-long).abs().setScale(17)}", "123456789012.12345678901234568"),
        ("${long.divide(2, 18, 'HALF_UP')}", "61728394506.061728394506172839"),
        ("${one / 3}", "0." + "3" * 28),
        ("${12345678.5}", "1.23456785E7"),
    ],
)
def test_only_division_rounds_a_decimal_whatever_the_applications_context(precision, text, printed):
    world = World({"long": Decimal("123456789012.123456789012345678"), "one": Decimal(1)})
    with localcontext(prec=precision):
        assert world.evaluate(f"={text}") == f"={printed}"
