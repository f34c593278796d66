import io
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from bpmnkit import Engine, InvalidInput
from bpmnkit.cli import options
from bpmnkit.tasks import Command, Policy
from tests.bpmn import job, line, model, service, timer, user_task
from tests.conftest import ROOT
from tests.operations import models
from tests.operations.support import execute

APP = f"{Path(__file__).with_name('app.py')}:build"
NASTY = "\x1b[2J\x9b\u202e[bold]\r"


@pytest.fixture
def store(shell, tmp_path, monkeypatch):
    """The engine behind the commands, for setting the scene."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BPMNKIT_DB", "app.db")
    with Engine(f"sqlite:///{tmp_path}/app.db") as engine:
        yield engine


def test_a_process_goes_from_deployment_to_purge(shell, store):
    paid = models.catch("wait", models.MESSAGE)
    Path("m.bpmn").write_bytes(model(line(user_task("review"), paid), declarations=models.DECLARATIONS))
    assert [shell("deploy", "m.bpmn").split()[7] for _ in range(2)] == ["new", "unchanged"]
    id = shell.json("start", "main", "--var", "amount=15", "--var", "to=Ann", "--business-key", "E-1")["id"]
    assert shell.json("definitions", "show", "main")["tokens"] == {"review": 1}
    assert shell("definitions", "source", "main") == Path("m.bpmn").read_text()
    (task,) = shell("tasks", "--instance", id, "--ids").split()
    assert shell("tasks", "claim", task, "--user", "ann") == f"Task {task} is claimed, by ann.\n"
    assert shell.run("tasks", "complete", task, "--user", "bob").code == 4
    shell("tasks", "unclaim", task)
    shell("tasks", "reassign", task, "bob", "--reason", "ann is away")
    shell("tasks", "complete", f" {task} ", "--user", "bob", "--var", "approved=True")
    assert re.search(r"reassign +olga +- +ann is away.*\n.*complete +bob +cli:olga", shell("tasks", "audit", task))
    assert re.search(
        r'Waits\n.*\n.*wait +message +Paid.*\n\nVariables\n +amount +15\n +to +"Ann"', shell("instances", "show", id)
    )
    assert shell.json("message", "Paid", "--business-key", "E-1", "--match", "amount=15")[0]["status"] == "completed"
    assert re.search(r"set +main +bob +approved = true", shell("history", "show", id))
    assert shell("history", "export", "--status", "Completed").count(id) == len(shell.json("history", "show", id))
    assert shell("history", "export", "log.xes") == "Wrote 1 instance to log.xes.\n"
    assert shell("history", "purge", "--older-than", "1 day") == "Purged 0 instances.\n"
    assert shell("history", "purge", "--older-than", "0") == "Purged 1 instance.\n"


def process(*arguments):
    return subprocess.run([sys.executable, "-m", "bpmnkit", *arguments], stdout=subprocess.PIPE, check=True).stdout


def test_letters_that_the_output_cannot_encode_are_spelled_out(store, monkeypatch):
    store.deploy(model(line()))
    store.start("main", business_key="Łódź")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "\\u0141ód\\u017a" in process("instances").decode("cp1252")


def test_what_the_application_has_written_is_flushed_at_exit(store):
    store.deploy(model(line(service("note"))))
    Path("noting.py").write_text(
        "from bpmnkit import Engine\n"
        "engine, notes = Engine('sqlite:///app.db'), open('notes', 'w')\n"
        "engine.handler('note')(lambda ctx: print('noted', file=notes))\n"
    )
    process("start", "main", "--app", "noting")
    assert Path("notes").read_text() == "noted\n"


def test_a_web_application_is_not_taken_for_an_engines_factory(shell, store):
    Path("webapp.py").write_text("from fastapi import FastAPI\napp = FastAPI()\n")
    refused = shell.run("incidents", "--app", "webapp:app")
    assert refused.code == 2 and "has no Engine named 'app'" in refused.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_a_source_is_shown_in_its_own_encoding(shell, store, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + model(line(user_task("review", 'name="Prüfen"'))).decode()
    store.deploy(text.encode(encoding))
    assert shell.json("definitions", "source", "main") == text


def test_instances_are_repaired(shell, store, monkeypatch):
    store.deploy(model(line(models.catch("wait", timer("P1D")), '<receiveTask id="receive"/>', user_task("review"))))
    first, second = (instance.id for instance in store.start_many("main", [{}, {}]))
    shell("jobs", "update", store.jobs.list()[0].id, "--due", "now", "--priority", "5")
    assert store.run_until_idle() == 1
    assert shell("instances", "trigger", first, "receive") == f"Instance {first} is active, at review.\n"
    assert re.search(r"operation +receive +olga +trigger", shell("history", "show", first))
    assert "at review" in shell("instances", "modify", second, "--cancel", "wait", "--start-before", "review")
    monkeypatch.setattr(sys, "stdin", io.StringIO(shell("instances", "--element", "review", "--ids")))
    assert shell("instances", "suspend", "-") == "Suspended 2 instances.\n"
    shell("instances", "resume", first)
    assert shell("instances", "--suspended", "--started-after", "-1h", "--ids") == f"{second}\n"
    partly = shell.run("instances", "cancel", "nobody", first, "--reason", "a duplicate")
    assert partly == (3, "Cancelled 1 instance.\n", "error: there is no instance 'nobody'\n")
    assert re.search(r"operation +- +olga +cancel \(a duplicate\)", shell("history", "show", first))
    shell("definitions", "suspend", "main")
    assert shell.run("start", "main").code == 4
    shell("definitions", "resume", "main", "--instances")
    assert shell.json("definitions")[0].items() >= {"instances": 1, "suspended": False}.items()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_many_instances_start_from_a_file_or_none_does(shell, store, encoding):
    store.deploy(model(line()))
    Path("good").write_text('{"to": "Zoë"}\r\n\r\n{"to": "Ann"}', encoding=encoding)
    Path("bad").write_text('{"to": "Bob"}\n[1]', encoding=encoding)
    assert "line 2 is not a JSON object" in shell.run("start", "main", "--each", "bad").err
    shell("start", "main", "--each", "good", "--var", "n=1", "--actor", "bob")
    assert {instance.started_by for instance in store.instances.list()} == {"bob"}
    assert [store.instances.variables(i.id) for i in store.instances.list()] == [
        {"n": 1, "to": to} for to in ("Zoë", "Ann")
    ]


def test_a_message_can_wait_for_its_receiver_and_a_signal_reaches_all(shell, store):
    waits = line(models.catch("first", models.SIGNAL), models.catch("second", models.MESSAGE))
    store.deploy(model(waits, declarations=models.DECLARATIONS))
    store.start_many("main", [{}, {}], business_keys=["a", "b"])
    early = ("message", "Paid", "--business-key", "a", "--message-id", "m1", "--ttl", "1h")
    assert [shell.json(*early)["duplicate"] for _ in range(2)] == [False, True]
    assert shell.run("message", "Go", "--signal", "--business-key", "a").code == 2
    assert shell("message", "Go", "--signal") == "It reached 2 receivers.\n"
    store.run_until_idle()
    assert [reached["business_key"] for reached in shell.json("message", "Paid", "--all")] == ["b"]


def test_a_cancelled_task_is_offered_again_by_retrying_its_job(shell, store):
    store.deploy(model(line(user_task("review", 'camunda:candidateGroups="clerks"'))))
    store.start("main")
    (task,) = store.tasks.list()
    assert shell.run("tasks", "claim", task.id, "--user", "ann", "--group", "guests").code == 3
    assert shell.run("tasks", "reassign", task.id, "bob").code == 2
    shell("tasks", "cancel", task.id, "--reason", "wrong papers")
    shell("jobs", "retry", *shell("incidents", "--ids").split(), "--retries", "2")
    store.run_until_idle()
    assert shell("tasks", "--candidate-group", "clerks", "--count") == "1\n"
    store.jobs.suspend("main", "review")
    assert re.search(r"main +review +\d{4}-", shell("jobs", "suspensions"))


def test_an_incident_is_reached_from_the_instance_that_called_its_own(shell, store):
    passing = '<extensionElements><camunda:in businessKey="${execution.processBusinessKey}"/></extensionElements>'
    caller = model(line(f'<callActivity id="call" calledElement="child">{passing}</callActivity>'))
    store.deploy(caller, model(line(job("missing", retry="R1/PT1S")), id="child"))
    id, _ = (store.start("main", business_key=key).id for key in ("O1", "O2"))
    store.run_until_idle()
    assert re.search(r"Incidents\n.*\n.*child +missing", shell("instances", "show", id))
    assert [incident["business_key"] for incident in shell.json("incidents", "--instance", id)] == ["O1"]
    assert shell("incidents", "retry", "--instance", id) == "Retried 1 incident.\n"
    assert "it is the business key of" in shell.run("instances", "show", "O1").err
    assert "it waits at call (call)" in shell.run("instances", "trigger", id, "other").err


def test_a_migration_tells_what_stands_in_its_way(shell, store):
    store.deploy(model(line(user_task("review"))))
    store.start_many("main", [{}] * 5)
    store.deploy(model(line(user_task("check"))))
    code, out, _ = shell.run("instances", "migrate", "--process", "main", "--dry-run")
    assert (
        code == 4 and "5 instances cannot move:\n  review: the new version has no review\n" in out and "2 more" in out
    )
    assert shell("instances", "migrate", "--process", "main", "--map", "review = check") == "Migrated 5 instances.\n"
    assert "Skipped 5" in shell("instances", "migrate", "--process", "main", "--to-version", "2")


def test_verify_fails_until_the_rows_are_repaired(shell, store):
    store.deploy(model(line(job("charge"))))
    store.start("main")
    execute(store, "DELETE FROM bpmnkit_jobs")
    code, out, _ = shell.run("db", "verify")
    assert code == 1 and "at charge has no row" in out
    assert shell("db", "verify", "--repair").endswith("1 fault; 1 repaired.\n")
    assert shell("db", "verify") == "All rows agree.\n"


def test_a_handler_is_never_stood_in_for(shell, store):
    store.deploy(model(line(service("charge"), job("again", "charge"))))
    code, _, err = shell.run("start", "main", "--var", "order=1")
    assert (code, store.instances.count()) == (1, 0) and "--app" in err
    shell("start", "main", "--var", "order=1", "--app", APP)
    (waiting,) = store.jobs.list()
    assert shell.run("jobs", "run", waiting.id).code == 2
    assert "another database" in shell.run("jobs", "run", waiting.id, "--app", APP.replace("build", "elsewhere")).err
    assert store.jobs.list() == [waiting]
    shell("jobs", "run", waiting.id, "--app", APP)
    assert store.instances.count(status="completed") == 1


def test_users_text_cannot_steer_the_terminal(shell, store):
    @store.handler("charge")
    def charge(ctx):
        raise ValueError(NASTY)

    store.deploy(
        model(models.parallel("p", job("charge", retry="R1/PT1S"), user_task("review", 'camunda:assignee="${x}"')))
    )
    id = store.start("main", {"x": NASTY + "x"}, business_key=NASTY, started_by=NASTY).id
    store.run_until_idle()
    store.jobs.suspend("main", "charge", actor=NASTY, reason=NASTY)
    incident, task = store.incidents.list()[0].id, store.tasks.list()[0].id
    for command in (
        "instances", f"instances show {id}", "incidents", "incidents groups", f"incidents show {incident}", "tasks",
        f"jobs show {incident}", f"tasks show {task}", f"tasks audit {task}", f"history show {id}",
        "history operations",
    ):  # fmt: skip
        for form in ((), ("--json",)):
            out = shell(*command.split(), *form)
            assert "[bold]" in out and not set(out) & set("\x1b\x9b\u202e\r"), command
    assert not set(shell("history", "export") + shell.run("instances", "show", NASTY).err) & set("\x1b\x9b")


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("instances show nobody", 3, "no instance 'nobody'"),
        ("history show nobody", 3, "no instance 'nobody'"),
        ("incidents --process mian", 3, "no definition 'mian'"),
        ("start mian", 3, "did you mean 'main'"),
        ("message Paid", 3, "nothing waits"),
        ("instances --status done", 2, "one of active, completed, cancelled"),
        ("instances --started-after yesterday", 2, "is not a time"),
        ("instances --version 99999999999999999999", 2, "version"),
        ("instances --limit 99999999999999999999", 2, "limit"),
        ("instances migrate", 2, "--process"),
        ("instances migrate x --map review", 2, "OLD=NEW"),
        ("incidents retry", 2, "--all"),
        ("jobs update x", 2, "a due time, a priority"),
        ("start main --var amount", 2, "NAME=VALUE"),
        ("history purge --older-than 90", 2, "is not a duration"),
        ("history purge --process mian", 3, "no definition 'mian'"),
        ("history purge --messages-older-than 30", 2, "is not a duration"),
        ("worker app --min-priority 5 --max-priority 4", 2, "no job would ever run"),
        ("history export nowhere/log.csv", 1, "nowhere"),
        ("history export app.db", 2, "one of csv, xes"),
        ("deploy missing.bpmn", 2, "missing.bpmn"),
        ("jobs --db nowhere/app.db", 5, "no file nowhere/app.db"),
        ("jobs --db mysql://host/app", 2, "not on mysql"),
        ("jobs --db sqlite://", 2, "lives in memory"),
        ("db upgrade --db sqlite://", 2, "lives in memory"),
        ("jobs --app nothing:engine", 2, "cannot be loaded"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(shell, store, command, code, cause):
    store.deploy(model(line()))
    result = shell.run(*command.split())
    assert (result.code, result.out) == (code, "") and cause in result.err


def test_a_database_must_be_named_and_a_mistyped_one_is_not_created(shell, tmp_path):
    assert "BPMNKIT_DB" in shell.run("instances").err
    for command in ("instances", "db verify", "db status", "start main"):
        assert shell.run(*command.split(), "--db", tmp_path / "typo.db").code == 5
    assert list(tmp_path.iterdir()) == []
    assert shell("db", "upgrade", "--db", tmp_path / "new.db").startswith("Created")
    (tmp_path / "typo.db").touch()
    code, out, err = shell.run("instances", "--db", tmp_path / "typo.db", "--json")
    assert (code, out) == (0, "[]\n") and "an empty one was set up" in err


def test_only_a_table_on_a_terminal_is_cut_short_and_long_work_shows_progress(shell, store, monkeypatch):
    store.deploy(model(line()))
    store.start_many("main", [{}] * 101)
    assert len(shell("instances").splitlines()) == 102
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = shell.run("instances")
    assert len(out.splitlines()) == 101 and len(shell.json("instances")) == 101
    assert len(shell.json("instances", "--after", re.search(r"--after (\w+)", err)[1])) == 1
    assert "101/101" in shell.run("history", "purge", "--older-than", "0").err


@pytest.mark.parametrize("text", ["2h", " 2 Hours", "120min", "7200s", "PT2H", "pt120m"])
def test_a_duration_is_read_as_people_type_it(text):
    assert options.span(text) == timedelta(hours=2)


@pytest.mark.parametrize("text", ["6M", "500ms", "-1d", "", "999999999w"])
def test_a_duration_that_is_unclear_is_refused(text):
    with pytest.raises(InvalidInput):
        options.span(text)


def test_the_reference_names_every_command():
    from bpmnkit.cli import build

    page, app = (ROOT / "docs" / "cli.md").read_text(), build()
    names = [command.name for command in app.registered_commands]
    names += [f"{g.name} {verb.name}" for g in app.registered_groups for verb in g.typer_instance.registered_commands]
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    "define",
    [
        lambda engine: engine.sla.define("review", within=timedelta(hours=1)),
        lambda engine: engine.tasks.define_contract("other", Command("approve")),
        lambda engine: engine.tasks.subscribe(print),
    ],
)
def test_without_the_application_no_task_bypasses_its_rules(shell, store, define):
    store.deploy(model(line('<receiveTask id="receive"/>', user_task("review"))))
    define(store)
    reviewed = store.start("main", before=["review"]).id
    (task,) = store.tasks.list()
    waiting = shell.json("start", "main")["id"]
    shell("instances", "set", reviewed, "amount=1")
    for command in (
        ("instances", "trigger", waiting, "receive"),
        ("instances", "cancel", reviewed),
        ("tasks", "complete", task.id),
        ("tasks", "reassign", task.id, "bob", "--reason", "away"),
    ):
        refused = shell.run(*command)
        assert refused.code == 4
        assert "the task review without the SLAs" in refused.err
    assert store.tasks.list(status="all") == [task]
    assert store.has_application
    shell("instances", "cancel", waiting)
    shell("tasks", "complete", task.id, "--app", APP)


def test_without_the_application_no_actor_bypasses_its_policy(shell, store):
    store.deploy(model(line(user_task("review"))))
    store.tasks.set_policy(Policy())
    shell("start", "main")
    (task,) = store.tasks.list()
    assert "only the policy" in shell.run("tasks", "claim", task.id, "--user", "ann", "--group", "clerks").err
    shell("tasks", "claim", task.id, "--user", "ann")
