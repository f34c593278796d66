import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from bpmnkit.workbench.explore.search import Budget, explore
from bpmnkit.workbench.project import Project
from tests.bpmn import flows, line, model, service, timer, user_task
from tests.workbench import models
from tests.workbench.models import split, when


def explored(folder, content, **variables):
    (folder / "m.bpmn").write_bytes(content)
    project = Project(folder / "m.bpmn")
    return explore(project, [project.process], variables, Budget(60, 500))


@pytest.mark.parametrize(
    ("content", "fault", "mended"),
    [
        (models.DEADLOCK, "deadlock at 'join'", models.DEADLOCK.replace(b"parallel", b"exclusive")),
        (models.GAP, "dead end at 'split'", models.GAP.replace(b"&lt; 100", b"&lt;= 100")),
        (models.throwing(), "uncaught error at 'out'", re.sub(b"<errorEvent.*?>", b"", models.throwing())),
        (models.UNSET, "unset variable at 'rest'", models.UNSET.replace(b" - discount", b"")),
        (models.TYPO, "unset variable at 'split'", models.TYPO.replace(b"aproved", b"approved")),
        (models.BROKEN, "failing expression at 'split'", models.BROKEN.replace(b"large", b"${5}")),
    ],
    ids=["deadlock", "gap", "uncaught", "unset", "typo", "expression"],
)
def test_a_planted_fault_is_found_and_its_scenario_fails_until_it_is_mended(cli, content, fault, mended):
    Path("m.bpmn").write_bytes(content)
    code, text = cli("explore", "m.bpmn", "--save", "m.scenarios.yaml")
    assert (code, re.findall("error: (.*?'.*?')", text)) == (1, [fault])
    code, text = cli("test", "-k", "No ")
    assert code == 1
    assert f"happened: {fault}" in text
    Path("m.bpmn").write_bytes(mended)
    assert cli("test", "-k", "No ").code == 0
    assert cli("explore", "m.bpmn").code == 0


@settings(max_examples=15)
@given(low=st.integers(-1000, 1000), width=st.integers(-2, 3), below=st.sampled_from(["<", "<="]))
def test_a_gap_is_reported_exactly_when_there_is_one(tmp_path_factory, low, width, below):
    content = split(f"${{order.total {below} {low}}}", f"${{order.total > {low + width}}}")
    found = explored(tmp_path_factory.mktemp("gap"), content).findings
    gap = range(low + (below == "<="), low + width + 1)
    assert [finding.scenario.variables["order"]["total"] in gap for finding in found] == [True] * bool(gap)


def test_the_scenario_takes_the_shortest_way(tmp_path):
    detour = [user_task("one"), user_task("two"), flows("one", "two", "last")]
    content = model(
        '<startEvent id="start"/><exclusiveGateway id="first" default="first-last"/><exclusiveGateway id="last"/>',
        '<endEvent id="end"/>' + when("first", "one", "${long}") + flows("start", "first", "last"),
        *detour,
        when("last", "end", "${n > 0}"),
    )
    (finding,) = explored(tmp_path, content).findings
    assert (finding.path, finding.scenario.steps) == (["start", "first", "last"], ())


def test_every_kind_of_event_is_tried(tmp_path):
    events = {
        "timer": timer("P1D"),
        "message": '<messageEventDefinition messageRef="m"/>',
        "signal": '<signalEventDefinition signalRef="s"/>',
        "error": '<errorEventDefinition errorRef="e"/>',
        "escalation": "<escalationEventDefinition/>",
        "condition": "<conditionalEventDefinition><condition>${level == 3}</condition></conditionalEventDefinition>",
    }
    boundaries = (
        f'<boundaryEvent id="{id}" attachedToRef="work">{event}</boundaryEvent>{flows(id, "end")}'
        for id, event in events.items()
    )
    by_message = '<startEvent id="mailed"><messageEventDefinition messageRef="n"/></startEvent>' + flows(
        "mailed", "work"
    )
    declared = f'{models.ERROR}<message id="m" name="M"/><message id="n" name="N"/><signal id="s" name="S"/>'
    found = explored(tmp_path, model(line(user_task("work")), *boundaries, by_message, declarations=declared))
    assert (found.coverage.missed, found.findings) == ({}, [])


def test_inputs_get_values_of_the_kind_that_their_place_needs(tmp_path):
    each = '<multiInstanceLoopCharacteristics camunda:collection="${order.lines}" camunda:elementVariable="item"/>'
    content = model(
        line(
            f'<intermediateCatchEvent id="t">{timer("${delay}")}</intermediateCatchEvent>',
            user_task("u", 'camunda:assignee="${item.owner}"', each),
            models.sets("s", "sum", "${net * 1.19}"),
        )
    )
    found = explored(tmp_path, content)
    assert (found.coverage.missed, found.findings) == ({}, [])


def test_a_variable_that_is_read_as_null_is_given_too(tmp_path):
    pause = timer("${execution.getVariable('delay')}")
    found = explored(tmp_path, model(line(f'<intermediateCatchEvent id="t">{pause}</intermediateCatchEvent>')))
    assert (found.coverage.missed, found.findings) == ({}, [])


def test_a_given_variable_is_left_alone(tmp_path):
    found = explored(tmp_path, models.GAP, amount=500)
    assert found.findings == []
    assert "b" in found.coverage.missed.values()


def test_gateways_that_test_one_variable_stay_in_step(tmp_path):
    """Both branches reach the join, unless a service in between changes the variable."""
    content = model(
        '<startEvent id="start"/><exclusiveGateway id="one" default="one-work"/><parallelGateway id="fork"/>',
        service("work") + '<exclusiveGateway id="two" default="two-end"/><parallelGateway id="join"/>',
        '<endEvent id="end"/>' + when("one", "fork", "${both}") + when("two", "join", "${both}"),
        flows("start", "one", "work", "two", "end") + flows("fork", "work") + flows("fork", "join", "end"),
    )
    assert {finding.severity for finding in explored(tmp_path, content).findings} == {"warning"}


def test_an_error_of_a_called_process_must_be_caught_by_its_caller(tmp_path):
    (tmp_path / "child.bpmn").write_bytes(models.throwing("child"))
    (finding,) = explored(tmp_path, models.calling()).findings
    assert (finding.fault.kind, finding.fault.element) == ("uncaught error", "call")
    assert explored(tmp_path, models.calling(catches=True)).findings == []
    child = Project(tmp_path / "child.bpmn")
    assert explore(child, [child.process], {}, Budget(60, 500)).findings == []


def test_an_endless_loop_ends_the_play(tmp_path):
    content = model('<startEvent id="start"/><task id="a"/><task id="b"/>', flows("start", "a", "b", "a"))
    assert [finding.fault.kind for finding in explored(tmp_path, content).findings] == ["endless loop"]


@pytest.mark.parametrize("content", [models.sketch(), models.EXPENSE.read_bytes()], ids=["sketch", "expense"])
def test_the_paths_that_are_saved_cover_the_model(cli, content):
    Path("m.bpmn").write_bytes(content)
    assert cli("explore", "m.bpmn", "--save", "tests/m.scenarios.yaml").code == 0
    assert cli("test", "--min-coverage", 100).code == 0


def test_each_play_starts_at_the_same_time(cli):
    pause = f'<intermediateCatchEvent id="before">{timer("2030-06-01T00:00:00Z", "timeDate")}</intermediateCatchEvent>'
    Path("m.bpmn").write_bytes(split("${big}", before=pause))
    cli("explore", "m.bpmn", "--save", "m.scenarios.yaml")
    assert cli("test", "--min-coverage", 100).code == 0


def test_the_budget_is_kept_and_stated(cli):
    text = cli("explore", models.EXPENSE, "--plays", 3).text
    assert re.search("^3 plays in .* the budget of 10 s and 3 plays ran out", text, re.MULTILINE)


def test_the_report_marks_the_fault_and_has_its_scenario(cli):
    Path("m.bpmn").write_bytes(models.GAP)
    cli("explore", "m.bpmn", "--report", "out.html")
    page = html.parse("out.html").getroot()
    assert page.xpath("//*[contains(@class, ' problem')]/@data-id") == ["split"]
    assert "amount: 100" in page.find(".//details").text_content()
