import types
from dataclasses import dataclass
from enum import Enum
from os.path import basename

import pydantic
import pytest

from bpmnkit.expressions import ExpressionError, compile_juel, run_for_effect
from tests.expressions.world import World


class Tier(Enum):
    GOLD = "gold"


class Customer(pydantic.BaseModel):
    tier: Tier


@dataclass
class Quote:
    amounts: tuple[int, ...]
    customer: Customer
    _margin: int = 3


class Pricing:
    vat_rate = 19
    kind = Quote
    _secret = "hidden"

    def quote_for(self, amount):
        return Quote((amount,), Customer(tier=Tier.GOLD))

    def is_open(self):
        return True

    def echo(self, value):
        return value

    def empty_out(self, items):
        items.clear()

    def stream(self):
        yield 1

    def total(self, numbers):
        return sum(numbers)

    def module(self):
        return types

    def fail(self):
        raise TypeError("the application's own")

    def _private(self):
        return "hidden"


@pytest.fixture
def world():
    module = types.ModuleType("helpers")
    module.basename, module.types = basename, types
    objects = {"pricing": Pricing(), "greeting": "Hi {0}", "helpers": module, "twice": lambda n: 2 * n, "_own": 1}
    return World({"items": [1], "s": "text", "key": "_secret"}, objects=objects)


def test_a_call_goes_through_the_environment_and_gives_plain_data(world):
    assert world.evaluate("${pricing.quoteFor(twice(5))}") == {"amounts": [10], "customer": {"tier": "gold"}}
    assert world.invoked == ["twice", "pricing.quoteFor"]


def test_a_property_is_an_attribute_or_a_getter(world):
    assert world.evaluate("${pricing.vatRate} ${pricing.open}") == "19 true"


def test_an_object_may_answer_every_name():
    class Anything:
        def __getattr__(self, name):
            return lambda *arguments: calls.append((name, arguments))

    calls, world = [], World(objects={"bean": Anything()})
    world.evaluate("${bean.setStatus(execution, 1)}${bean.ready}")
    assert calls == [("setStatus", (world, 1)), ("getReady", ())]


def test_the_application_gets_copies(world):
    world.evaluate("${pricing.emptyOut(items)}")
    assert world.variables["items"] == [1]


def test_the_applications_exception_passes_through(world):
    with pytest.raises(TypeError, match="the application's own"):
        world.evaluate("${pricing.fail()}")


def test_an_object_that_is_not_data_can_be_handed_back_or_dropped(world):
    assert world.evaluate("${pricing.total(pricing.stream())}") == 1
    run_for_effect(compile_juel("${pricing.module()}"), world)
    assert world.invoked[-1] == "pricing.module"


@pytest.mark.parametrize(
    "expression",
    [
        "pricing",
        "_own",
        "pricing._secret",
        "pricing[key]",
        "pricing['_private']()",
        "pricing['__class__']",
        "pricing.echo",
        "pricing.kind",
        "pricing.kind(1, 2)",
        "pricing.stream()",
        "pricing.stream().gi_frame",
        "pricing.module().SimpleNamespace()",
        "pricing.echo(execution).variables",
        "pricing.quoteFor(1).customer.model_dump()",
        "helpers.types.new_class('x')",
        "helpers.basename('a/b')",
        "greeting.format(pricing)",
        "s.format(pricing)",
        "s['__class__']",
        "s.getClass()",
        "now().tzinfo",
        "execution['_environment']",
        "execution.getProcessEngineServices()",
        "execution.setVariable('x', pricing)",
        "items.add(execution)",
        "S(execution)",
    ],
)
def test_nothing_beyond_data_and_exposed_objects_is_reachable(world, expression):
    with pytest.raises(ExpressionError):
        world.evaluate("${" + expression + "}")


@pytest.mark.parametrize(
    "expression",
    [
        "(" * 1000 + "1" + ")" * 1000,
        "!" * 1000 + "true",
        "true ? 1 : " * 1000 + "1",
        "1" + " + 1" * 1000,
        "s" + ".trim()" * 1000,
        "true" + " || true" * 50_000,
        "9" * 5000,
        " * ".join(["9" * 900] * 2),
        "s.repeat(1000000000)",
        "s.repeat(10000).replace('', s.repeat(10000))",
        "s.repeat(10000).replaceAll('.', s.repeat(10000))",
        "s.matches('((a{1000}){1000}){1000}')",
        "'a'.repeat(80).concat('!').matches('(a|aa)+')",
    ],
    ids=lambda expression: expression[:24],
)
def test_past_a_limit_an_expression_is_refused(world, expression):
    with pytest.raises(ExpressionError, match=r"limit|may have"):
        world.evaluate("${" + expression + "}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("twice(" * 45 + "0" + ")" * 45, 0),
        ("0" + " + 1" * 140, 140),
        ("items" + ".append(1)" * 140 + ".size()", 141),
        ("false" + " || s == 'other'" * 2000, False),
    ],
    ids=["nested", "chained", "changes", "alternatives"],
)
def test_below_the_limits_it_runs(world, expression, value):
    assert world.evaluate("${" + expression + "}") == value
