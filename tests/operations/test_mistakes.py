"""A mistake in a call is refused there and then, by name, and spoils nothing that comes later."""

from datetime import timedelta

import pytest

from bpmnkit import Actor, Engine, InvalidInput, NotFound
from bpmnkit.cli.common import parse_value
from bpmnkit.tasks import Calendar, Command, Level, Policy, of_type
from tests.bpmn import line, model, user_task
from tests.operations import models

HOUR = timedelta(hours=1)

MISTAKES = {
    "not the class Policy itself": lambda e: e.tasks.set_policy(Policy),
    "a command must be of type Command, not list": lambda e: e.tasks.define_contract("review", [Command("a")]),
    "must be a pydantic model class": lambda e: Command("approve", {"amount": int}),
    "tasks must be of type str or Selector": lambda e: e.sla.define(("review", "sign"), within=HOUR),
    "type must be text, not list": lambda e: of_type(["review", "sign"]),
    "calendar must be of type Calendar": lambda e: e.sla.define("review", within=HOUR, calendar=""),
    "hours of a calendar are written like": lambda e: Calendar(hours={"mon-fri": ["09:00-17:00"]}),
    "closed must be a list": lambda e: Calendar(closed="2027-12-24"),
    "a level must be of type Level, not list": lambda e: e.sla.define_escalation("review", [Level()]),
    "a recipient must be text": lambda e: e.sla.define_escalation("review", Level(notify=[None])),
    "priority must be a whole number": lambda e: e.sla.define_escalation("review", Level(priority=False)),
    "must be a function": lambda e: e.tasks.subscribe("project", name="project"),
    "actor must be of type Actor": lambda e: e.tasks.follow("alice"),
    "sets of variables must be a list": lambda e: e.start_many("main", {"amount": 1}),
    "before must be a list": lambda e: e.start("main", before="review"),
    "id in cancel must be text": lambda e: e.instances.modify("any", cancel=[["review"]]),
    "messages have no filter": lambda e: e.inbox.list(key="A"),
    "file must be of type": lambda e: e.history.export(None),
    "progress must be a function": lambda e: e.instances.migrate([], progress=True),
    "progress must be a function of the work": lambda e: e.history.purge(progress=True),
    "its content as bytes": lambda e: e.deploy(("a.bpmn", "b.bpmn")),
    "an exposed object's name must be text": lambda e: e.expose(Policy(), "policy"),
    "'lua' needs a function": lambda e: e.script_language("lua", "lua5.4"),
    "'fallback_handler' needs a function": lambda e: e.fallback_handler("any"),
    "timezone must be of type": lambda e: Engine(timezone=None),
    "limits must be of type Limits": lambda e: Engine(limits={"model_bytes": 1}),
    "clock must have a method": lambda e: Engine(clock=e.now),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_an_argument_of_the_wrong_type_is_named(memory, cause):
    memory.deploy(model(line(user_task("review"))))
    with pytest.raises(InvalidInput, match=cause):
        MISTAKES[cause](memory)
    memory.start("main")
    assert len(memory.tasks.list(visible_to=Actor("alice"))) == 1


def test_extensions_cannot_add_up_to_a_date_that_breaks_every_list(memory):
    memory.deploy(model(line(user_task("review"))))
    memory.sla.define("review", within=HOUR)
    memory.start("main")
    (task,) = memory.tasks.list()
    sla = memory.sla.extend(task.id, timedelta(days=365_000), "for good")
    with pytest.raises(InvalidInput, match="all extensions together"):
        memory.sla.extend(task.id, timedelta(days=365_000), "and again")
    assert memory.sla.list() == [sla]


def test_a_misspelt_message_gets_the_right_spelling(engine, url):
    engine.deploy(model(line(models.catch("wait", models.MESSAGE)), declarations=models.DECLARATIONS))
    with pytest.raises(NotFound, match="did you mean 'Paid'"):
        engine.correlate("paid")
    engine.start("main")
    with Engine(url) as other:
        with pytest.raises(NotFound, match="did you mean 'Paid'"):
            other.correlate("Piad")
        with pytest.raises(NotFound, match="business key 'nobody'; `publish`"):
            other.correlate("Paid", business_key="nobody")


@pytest.mark.parametrize(
    ("text", "cause"), [("caf\udce9", "not UTF-8"), ("[" * 100_000, "nested")], ids=["bytes", "deep"]
)
def test_a_value_on_the_command_line_that_cannot_be_read_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_value(text)
