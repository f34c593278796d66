from pathlib import Path

import pytest

from bpmnkit import Engine
from tests.bpmn import job, line, model, service, user_task
from tests.conftest import ROOT
from tests.runtime.support import each
from tests.workbench import models
from tests.workbench.models import EXPENSE

APP = ROOT / "samples/expense/app.py"


def test_it_prints_the_path_the_variables_and_the_waits(cli):
    code, text = cli("run", EXPENSE, "--var", "amount=1500")
    assert code == 0
    assert "Handlers are stand-ins" in text
    assert "Path: Expense submitted -> Check policy -> Within policy? -> Approve expense\n" in text
    assert "Variables: amount = 1500, autoApprove = false\n" in text
    assert "Waits at 'Approve expense' for a task\nWaits at '3 days' for a timer, due in 3 days\n" in text


def test_a_missing_variable_is_named_with_its_option(cli):
    code, text = cli("run", EXPENSE)
    assert code == 1
    assert "--var amount=" in text


def test_a_failed_start_still_shows_how_far_it_got(cli):
    Path("m.bpmn").write_bytes(models.BROKEN)
    assert "Then, rolled back: start -> before -> split\n" in cli("run", "m.bpmn").text


def test_an_app_lends_its_handlers_and_keeps_its_database(cli):
    Path("lending_app.py").write_text(
        "from bpmnkit import Engine\nengine = Engine('sqlite:///own.db')\nengine.handler('s')(lambda ctx: {'real': 1})"
    )
    Path("m.bpmn").write_bytes(model(line(job("s"))))
    text = cli("run", "m.bpmn", "--app", "lending_app:engine").text
    assert "Variables: real = 1\nStatus: completed" in text
    assert "stand-ins" not in text
    with Engine("sqlite:///own.db") as own:
        assert own.definitions.list() == []


def test_a_database_keeps_the_instance_and_others_jobs_are_left_alone(cli, url):
    Path("m.bpmn").write_bytes(model(line(job("s"), user_task("u"), service("after"))))
    with Engine(url) as engine:
        engine.deploy("m.bpmn")
        other = engine.start("main")
        id = cli("run", "m.bpmn", "--db", url).text.split()[-1]
        assert [job.instance_id for job in engine.jobs.list()] == [other.id]
        engine.handler("after")(lambda ctx: {"real": True})
        engine.tasks.complete(engine.tasks.list(instance_id=id)[0].id)
        assert engine.instances.variables(id) == {"real": True}


def test_a_plain_path_is_a_sqlite_file_as_for_the_other_commands(cli):
    Path("m.bpmn").write_bytes(model(line(user_task("u"))))
    id = cli("run", "m.bpmn", "--db", "kept.db").text.split()[-1]
    assert cli("instances", "--db", "kept.db", "--ids").text.split() == [id]


def test_a_draft_is_never_deployed_to_a_database(cli):
    Path("m.bpmn").write_bytes(models.sketch())
    code, text = cli("run", "m.bpmn", "--db", "sqlite:///real.db")
    assert code == 1
    assert "no process is executable" in text


def test_a_value_that_a_draft_replaces_is_named(cli):
    Path("m.bpmn").write_bytes(EXPENSE.read_bytes().replace(b"P3D", b"3 days"))
    assert "approvalTimeout: '3 days' is not an ISO 8601 duration" in cli("run", "m.bpmn", "--auto").text


def test_a_play_by_hand_is_saved_without_its_slips(cli):
    typed = ["1500", "", "false", "2", "back", "9", "1 approved=maybe", "1", "TRUE", "3", "1", "", ""]
    code, text = cli("run", EXPENSE, "--ask", "--save", "e.scenarios.yaml", typed=typed)
    assert code == 0
    assert "-> 3 days -> Approval expired" in text
    assert "approved must be true or false" in text
    saved = Path("e.scenarios.yaml").read_text()
    assert "maybe" not in saved
    assert "expired" not in saved
    assert cli("test").code == 0


def test_a_service_can_fail_and_be_tried_again(cli):
    typed = ["2", "", "2", "", "2", "", "1 id=7", "", ""]
    code, text = cli("run", ROOT / "samples/payment/payment.bpmn", "--ask", "--save", "p.scenarios.yaml", typed=typed)
    assert code == 0
    assert "Retry the incident at 'Charge card'" in text
    assert "Variables: id = 7\nStatus: completed" in text
    assert cli("test").code == 0


def test_the_modeler_picks_the_flows_of_a_sketch(cli):
    Path("m.bpmn").write_bytes(models.sketch())
    text = cli("run", "m.bpmn", "--ask", "--save", "m.scenarios.yaml", typed=["", "1", "", "2", ""]).text
    assert "Which way from 'Good?'?\n  1. no: Write draft\n  2. yes: Published\n" in text
    assert "Path: start -> Write draft -> Good? -> Write draft -> Good? -> Published\n" in text
    assert "late -> dropped" in cli("run", "m.bpmn", "--ask", "--save", "m.scenarios.yaml", typed=["2", "2", ""]).text
    assert cli("test", "--min-coverage", 100).text.endswith("2 passed, 0 failed\n")


def test_values_may_have_spaces_and_quotes(cli):
    Path("m.bpmn").write_bytes(model(line(user_task("u"))))
    text = cli("run", "m.bpmn", "--ask", typed=['1 name=Ann Lee, note="a b=c" n = [1, 2]', ""]).text
    assert 'Variables: name = "Ann Lee", note = "a b=c", n = [1, 2]' in text


def test_there_is_no_way_back_past_real_handlers(cli):
    text = cli("run", EXPENSE, "--ask", "--var", "amount=500", "--app", f"{APP}:build", typed=["back", "quit"]).text
    assert "no way back" in text


@pytest.mark.parametrize(
    "content", [models.sketch(), models.GAP, EXPENSE.read_bytes()], ids=["sketch", "gap", "expense"]
)
def test_an_unattended_play_ends_and_can_be_kept(cli, content):
    Path("m.bpmn").write_bytes(content)
    code, text = cli("run", "m.bpmn", "--auto", "--save", "m.scenarios.yaml", "--report", "out.html")
    assert (code, "Status: completed" in text) == (0, True)
    assert "<svg" in Path("out.html").read_text(encoding="utf-8")
    assert cli("test").code == 0


def test_a_called_process_is_found_beside_the_file_or_stood_in_for(cli):
    Path("m.bpmn").write_bytes(models.calling())
    assert "Stood in for 'call'\nPath: start -> call -> end" in cli("run", "m.bpmn").text
    Path("other.bpmn").write_bytes(model(line(user_task("inner"), start="s", end="e"), id="child"))
    assert "Path: start -> call -> s -> inner\n" in cli("run", "m.bpmn").text


def test_no_output_replaces_a_file_of_the_users(cli):
    Path("m.bpmn").write_bytes(models.GAP)
    Path("notes.yaml").write_text("todo: []")
    for arguments in (["--report", "m.bpmn"], ["--save", "m.bpmn"], ["--save", "notes.yaml"]):
        assert cli("run", "m.bpmn", *arguments).code == 2
    assert cli("draw", "m.bpmn", "-o", "m.bpmn").code == 2
    assert (Path("m.bpmn").read_bytes(), Path("notes.yaml").read_text()) == (models.GAP, "todo: []")


def test_names_cannot_steer_the_terminal(cli):
    Path("m.bpmn").write_bytes(model(line(user_task("u", 'name="a&#x9b;2J&#x202e;"'))))
    assert "a\\x9b2J\\u202e" in cli("run", "m.bpmn").text


def test_draw_writes_beside_the_model_or_prints(cli):
    Path("m.bpmn").write_bytes(models.GAP)
    assert cli("draw", "m.bpmn").text == "Wrote m.svg\n"
    assert cli("draw", "m.bpmn", "-o", "-").text == Path("m.svg").read_text(encoding="utf-8")


def test_an_instance_draws_itself(memory):
    from lxml import html

    memory.deploy(model(line(user_task("u"))))
    picture = html.fromstring(memory.start("main")._repr_svg_())
    assert picture.xpath("//*[contains(@class, ' active')]/@data-id") == ["u"]
    assert set(picture.xpath("//*[contains(@class, ' visited')]/@data-id")) == {"start", "start-u", "u"}


@pytest.mark.parametrize(("work", "advised"), [(service("t"), True), (user_task("t", body=each()), False)])
def test_the_app_is_suggested_only_where_code_is_missing(cli, work, advised):
    Path("m.bpmn").write_bytes(model(line(work)))
    cli("deploy", "m.bpmn", "--db", "sqlite:///a.db")
    text = cli("start", "main", "--var", "items=5", "--db", "sqlite:///a.db").text
    assert ("The step was undone" in text, "--app" in text) == (True, advised)
