from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.durations import later
from bpmnkit.workbench.scenarios.expectations import is_same
from bpmnkit.workbench.scenarios.format import Scenario
from bpmnkit.workbench.scenarios.reading import read_suite
from bpmnkit.workbench.scenarios.running import run_scenario
from bpmnkit.workbench.scenarios.writing import suite_text
from tests.bpmn import flows, job, line, model, service, timer, user_task
from tests.conftest import ROOT
from tests.runtime.support import ASYNC, each
from tests.workbench import models

EXPENSE = models.EXPENSE.read_bytes()
SAMPLES = sorted(path.parent for path in (ROOT / "samples").glob("*/*.bpmn"))
EXTERNAL = model(line('<serviceTask id="x" camunda:type="external" camunda:topic="ship"/>'))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_every_sample_has_scenarios_that_cover_it(cli, sample):
    code, text = cli("test", sample, "--min-coverage", 100)
    assert code == 0, text


@pytest.mark.parametrize(
    ("expectation", "expected", "happened"),
    [
        ("status: completed", "the instance is completed", "it is active"),
        ("waiting: reimburse", "waiting at 'Reimburse'", "waiting at 'Approve expense'"),
        ("waiting: []", "waiting at nothing", "waiting at 'Approve expense'"),
        ("path: [submitted, approve]", "after 'Expense submitted', 'Approve expense'", "'Check policy'"),
        ("passed: [approve, submitted]", "passed 'Expense submitted' after 'Approve expense'", "it was not passed in"),
        ("not-passed: approve", "not passed 'Approve expense'", "it was passed"),
        ("variables: {amount: 6}", "amount = 6", "amount = 5"),
        ("variables: {autoApprove: 0}", "autoApprove = 0", "autoApprove = false"),
        ("variables: {amuont: 5}", "amuont = 5", "it is not set (did you mean 'amount'?)"),
        ("incidents: checkPolicy", "incidents at 'Check policy'", "incidents at nothing"),
        ("retries: {checkPolicy: 2}", "attempts left at 'Check policy': 2", "it has no job"),
    ],
)
def test_a_failure_shows_what_was_expected_what_happened_and_the_path(play, expectation, expected, happened):
    code, text = play(EXPENSE, f"variables: {{amount: 5}}\nexpect:\n  {expectation}")
    assert code == 1
    assert "(m.scenarios.yaml:4)" in text
    assert f"expected: {expected}\n         happened: {happened}" in text
    assert "path so far: Expense submitted -> Check policy -> Within policy? -> Approve expense\n" in text


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("expcet: {status: active}", ":3: 'expcet' is not known here (did you mean 'expect'?)"),
        ("steps:\n  - complete: Aprove expense", ":4: no element has the name or id 'Aprove expense' (did you mean"),
        ("steps:\n  - complete: approve\n    wait: 1 day", "a step does one of"),
        ("steps:\n  - wait: 3", "'3' is not a duration"),
        ("steps:\n  - wait: 5 m", "'5 m' is not a duration"),
        ("steps:\n  - error: X", "`error` needs `at`"),
        ("steps:\n  - wait: 1 day\n    with: {a: 1}", "`with` does not go with `wait`"),
        ("expect:\nname: x", "`expect` is empty"),
        ("expect:\n  waiting:", "`waiting` needs"),
        ("stand-ins: {checkPolcy: fails}", "did you mean 'checkPolicy'?"),
        ("stand-ins: {checkPolicy: {withinPolicy: true}}", "'withinPolicy' is not known here (use one of returns"),
        ("stand-ins: {checkPolicy: {returns: yes}}", "give `returns` as variables"),
        ("stand-ins: {policyGateway: fails}", "does no work to stand in for"),
        ("stand-ins: {policyGateway: {takes: yes}}", "conditions decide"),
        ("stand-ins: {checkPolicy: fails, Check policy: succeeds}", "given twice"),
        ("variables: [a]", "`variables` needs lines of the form"),
    ],
)
def test_a_mistake_in_a_scenario_is_refused_with_its_cause(play, scenario, words):
    code, text = play(EXPENSE, scenario)
    assert code == 1
    assert words in text


def test_spelling_is_forgiven(play):
    scenario = """
        Variables: {amount: 5}
        stand_ins: {" check  POLICY ": {Returns: {withinPolicy: FALSE}}}
        Steps: {Wait: 3 Days}
        EXPECT: {Status: Completed, notPassed: reimburse}
    """
    assert play(EXPENSE, scenario).code == 0


def test_a_name_that_two_elements_have_is_refused(play):
    content = model(line(user_task("a", 'name="Sign"'), user_task("b", 'name="Sign"')))
    assert "several elements are named 'Sign'; use an id: a, b" in play(content, "expect: {waiting: Sign}").text


def test_a_fault_in_a_job_fails_the_scenario_unless_it_is_expected(play):
    content = model(line(job("s", retry="R1/PT1S")))
    assert "happened: uncaught error at 's'" in play(content, "stand-ins: {s: {error: X}}").text
    assert play(content, "stand-ins: {s: {error: X}}\nexpect: {incidents: s}").code == 0


def test_a_step_can_be_expected_to_fail(play):
    content = model(line(user_task("u"), service("s")))
    steps = "stand-ins: {s: {fails: down, times: 1}}\nsteps:\n  - {complete: u, refused: down}\n  - {complete: u%s}"
    assert play(content, steps % "" + "\nexpect: {status: completed}").code == 0
    assert "happened: it succeeded" in play(content, steps % ", refused: true").text


def test_answers_come_in_order_and_the_last_repeats(play):
    each = (
        '<multiInstanceLoopCharacteristics isSequential="true" bpmnkit:outputCollection="all" '
        'bpmnkit:outputElement="n"><loopCardinality>4</loopCardinality></multiInstanceLoopCharacteristics>'
    )
    content = model(line(service("s", "count", body=each)))
    scenario = """
        stand-ins: {count: [{returns: {n: 1}, times: 2}, {returns: {n: 2}}]}
        expect: {variables: {all: [1, 1, 2, 2]}}
    """
    assert play(content, scenario).code == 0


def test_an_external_task_waits_for_a_step_or_a_stand_in(play):
    assert (
        play(EXTERNAL, "steps: [{fail: x, expect: {retries: {x: 2}}}, {complete: x}]\nexpect: {passed: end}").code == 0
    )
    scenario = """
        stand-ins: {ship: [fails, {returns: {sent: true}}]}
        steps: [{expect: {waiting: x}}, {wait-for: x}]
        expect: {status: completed, variables: {sent: true}}
    """
    assert play(EXTERNAL, scenario).code == 0


def test_each_firing_of_a_cycle_has_its_own_time(play):
    cycle = (
        f'<boundaryEvent id="t" attachedToRef="u" cancelActivity="false">{timer("R/P1D", "timeCycle")}</boundaryEvent>'
    )
    content = model(line(user_task("u")), cycle, '<endEvent id="e"/>', flows("t", "e"))
    assert play(content, "steps: [{wait: 2 days}]\nexpect: {path: [start, u, t, e, t, e]}").code == 0


def test_too_many_firings_are_refused_rather_than_skipped(play, monkeypatch):
    monkeypatch.setattr("bpmnkit.workbench.scenarios.running.MOST_JOBS", 20)
    cycle = (
        f'<boundaryEvent id="t" attachedToRef="u" cancelActivity="false">{timer("R/PT1S", "timeCycle")}</boundaryEvent>'
    )
    code, text = play(model(line(user_task("u")), cycle), "steps: [{wait: 1 day}]")
    assert (code, "over 20 jobs" in text) == (1, True)


def test_code_that_is_not_there_has_stand_ins(play):
    script = (
        '<scriptTask id="before" scriptFormat="groovy" camunda:resultVariable="r"><script>f()</script></scriptTask>'
    )
    pause = f'<intermediateCatchEvent id="rest">{timer("${settings.pause()}")}</intermediateCatchEvent>'
    content = models.split("${rules.isBig(r)}", before=script, rest=pause)
    assert "nothing says which flow to take; add a stand-in such as `takes: a`" in play(content, "name: x").text
    scenario = """
        stand-ins:
          before: {returns: 7}
          split: {takes: a}
          ${settings.pause()}: {returns: PT5M}
        steps: [{wait: 5 minutes}]
        expect: {passed: [a, end], variables: {r: 7}}
    """
    assert play(content, scenario).code == 0


def test_a_method_is_called_on_a_variable_and_stood_in_for_on_an_object(play):
    script = "<script>audit.note(total); execution.setVariable('noted', true)</script>"
    content = model(
        line(
            '<serviceTask id="sum" camunda:expression="${order.getTotal()}" camunda:resultVariable="total"/>',
            f'<scriptTask id="note" scriptFormat="javascript">{script}</scriptTask>',
        )
    )
    assert play(content, "variables: {order: {total: 5}}\nexpect: {passed: end, variables: {total: 5}}").code == 0
    assert play(content, "expect: {passed: end, variables: {total: null, noted: null}}").code == 0


def test_a_stand_in_replaces_a_called_process_or_a_real_handler(play):
    Path("child.bpmn").write_bytes(models.throwing("child"))
    real = "steps: [{complete: pick, with: {stock: 0}}]\nexpect: {passed: [call, pick, out, caught, sorry]}"
    assert play(models.calling(catches=True), real).code == 0
    assert (
        play(models.calling(catches=True), "stand-ins: {child: succeeds}\nexpect: {path: [start, call, end]}").code == 0
    )
    scenario = """
        variables: {amount: 20000}
        stand-ins: {checkPolicy: {returns: {withinPolicy: true}}}
        expect: {passed: reimbursed}
    """
    assert play(EXPENSE, scenario, "--app", f"{ROOT}/samples/expense/app.py:build").code == 0


def test_coverage_below_the_minimum_fails_and_says_what_is_missing(play):
    code, text = play(EXPENSE, "variables: {amount: 5}", "--min-coverage", 50)
    assert code == 1
    assert "Coverage: 31% (4 of 12 elements, 3 of 10 flows)\n  not reached: Approved? [approvalGateway]\n" in text


def test_junit_keeps_text_as_text(play):
    play(EXPENSE, 'name: "<b>\\e&"\nexpect: {status: completed}', "--junit", "out/junit.xml")
    suites = etree.parse("out/junit.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("1", "1")
    assert suites.find(".//testcase").get("name") == "<b>\ufffd&"
    assert "unset variable" in suites.find(".//failure").text


def test_watching_runs_again_when_the_model_changes(play, monkeypatch):
    edits = iter([lambda: None, lambda: Path("m.bpmn").write_bytes(model(line('<task id="u"/>')))])

    def pause(_):
        edit = next(edits, None)
        if edit is None:
            raise KeyboardInterrupt
        edit()

    monkeypatch.setattr("bpmnkit.cli.test.time.sleep", pause)
    code, text = play(model(line(user_task("u"))), "expect: {status: completed}", "--watch")
    assert code == 0
    assert [line for line in text.splitlines() if line.endswith(" failed")] == [
        "0 passed, 1 failed",
        "1 passed, 0 failed",
    ]


def test_nothing_to_run_is_an_error(cli):
    assert cli("test").code == 2


TEXT = st.text() | st.sampled_from(["no", "1e5", "007", "TRUE", "~", "2030-01-01", "1_000", "tRuE", "-0"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(-1e30, 1e30).map(lambda n: round(n, 9))
    | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(VALUES)
def test_a_saved_value_is_read_back_the_same(value):
    text = suite_text(Project(models.EXPENSE), [Scenario(variables={"v": value})], ROOT)
    ((_, scenario),) = read_suite(ROOT / "x.yaml", text.encode()).scenarios
    assert is_same(value, scenario.variables["v"])


@pytest.mark.parametrize(
    "text",
    ["36 hours", "1 day 12 hours", "1d12h", "1 Day, 11 hours and 60 min", "P1DT12H", "1.5 days", "2030-01-02T12:00Z"],
)
def test_durations_are_read_as_people_write_them(text):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    assert later(text, now) - now == timedelta(hours=36)


def test_values_that_yaml_lacks_are_compared_with_how_they_are_written():
    assert is_same(
        {"sum": 49.9, "at": "2030-01-01T00:00Z"}, {"sum": Decimal("49.90"), "at": datetime(2030, 1, 1, tzinfo=UTC)}
    )
    assert not is_same(49.8, Decimal("49.90"))
    assert not is_same([1], [True])


def test_an_apps_contracts_and_policy_apply(play):
    sample = ROOT / "samples/enforcement"
    scenario = """
        variables: {subject: Acme, allegation: Dumping, jurisdiction: north, confidential: false}
        steps:
          - {complete: intake, with: {severity: minor}}
          - {complete: review, refused: command}
          - command: recommend
            at: review
            with: {findings: Drums, fine: 10}
            evidence: lab/1
            as: ida
            groups: investigators
            attributes: {jurisdiction: north}
          - {command: dismiss, at: approval, refused: reason}
          - {command: dismiss, at: approval, reason: Too old}
        expect: {passed: dismissed, variables: {reviewer: ida}}
    """
    code, text = play((sample / "enforcement.bpmn").read_bytes(), scenario, "--app", f"{sample}/app.py:build")
    assert code == 0, text


def test_signals_escalations_and_conditions_are_steps_too(play):
    events = {
        "s": '<signalEventDefinition signalRef="recall"/>',
        "e": "<escalationEventDefinition/>",
        "c": "<conditionalEventDefinition><condition>${n == 2}</condition></conditionalEventDefinition>",
    }
    boundaries = [
        f'<boundaryEvent id="{id}" attachedToRef="u" cancelActivity="false">{event}</boundaryEvent>'
        for id, event in events.items()
    ]
    content = model(line(user_task("u")), *boundaries, declarations='<signal id="recall" name="Recall"/>')
    scenario = """
        time: 2031-05-01T08:00Z
        variables: {n: 1}
        steps: [{signal: Recall}, {escalate: LATE, at: u}, {set: {n: 2}}, {wait: 2031-04-01, refused: has passed}]
        expect: {path: [start, u, s, e, c]}
    """
    code, text = play(content, scenario)
    assert code == 0, text


def test_a_model_that_cannot_be_deployed_passes_only_as_a_declared_draft(play, cli):
    broken = model(line(f'<intermediateCatchEvent id="t">{timer("soon")}</intermediateCatchEvent>'))
    code, text = play(broken, "expect: {waiting: t}")
    assert code == 1
    assert "the model cannot be deployed" in text
    assert "'soon' is not" in text
    assert play(broken, "draft: true\nexpect: {waiting: t}").code == 0
    assert play(broken.replace(b'isExecutable="true"', b'isExecutable="false"'), "expect: {waiting: t}").code == 0

    Path("m.bpmn").write_bytes(broken)
    cli("run", "m.bpmn", "--auto", "--save", "saved.scenarios.yaml")
    assert cli("test", "saved.scenarios.yaml").code == 0


def test_the_many_jobs_of_one_step_share_a_frame(tmp_path):
    (tmp_path / "m.bpmn").write_bytes(model(line(service("t", body=each(ASYNC)), user_task("after"))))
    scenario = Scenario(variables={"items": list(range(150))})
    frames = run_scenario(Project(tmp_path / "m.bpmn"), scenario).run.frames
    assert (len(frames), frames[-1].caption) == (101, "and 51 more jobs")
    assert [id for _, id in frames[-1].taken] == ["t", "t-after", "after"]
    assert [id for _, id in frames[-1].active] == ["after"]
