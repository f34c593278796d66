import shutil
import subprocess
import sys
import uuid
from datetime import timedelta

import pytest
from sqlalchemy.orm import Session

from bpmnkit import InvalidInput
from tests.bpmn import job, line, model
from tests.workbench.models import EXPENSE, calling, throwing


def test_assertions_follow_a_claim(bpmn):
    bpmn.engine.deploy(EXPENSE)
    policy = bpmn.stand_in("checkPolicy", {"withinPolicy": False}, fails=1)
    bpmn.stand_in_for_the_rest()
    claim = bpmn.start("expense", {"amount": 1500})
    bpmn.expect(claim).is_waiting_at("Check policy").has_attempts_left("Check policy", 2).has_no_incidents()
    bpmn.wait(timedelta(seconds=10))
    assert [call["claimed"] for call in policy.calls] == [1500, 1500]
    bpmn.complete(claim, "Approve expense", {"approved": True})
    bpmn.expect(claim).is_completed().has_passed("approve", "Reimburse").has_not_passed("expired").has_variables(
        amount=1500
    )


def test_a_failed_assertion_says_how_things_stand(bpmn):
    bpmn.engine.deploy(EXPENSE)
    bpmn.stand_in("checkPolicy", fails=3)
    claim = bpmn.start("expense", {"amount": 1500})
    bpmn.wait("1 minute")
    bpmn.expect(claim).has_incidents_at("checkPolicy")
    with pytest.raises(AssertionError) as failure:
        bpmn.expect(claim).is_waiting_at("Approve expense")
    assert str(failure.value).splitlines() == [
        "expected: waiting at 'Approve expense'",
        "happened: waiting at 'Check policy'",
        "path so far: Expense submitted",
        "waiting at: 'Check policy'",
        "failed job: 'Check policy' (an incident): the stand-in for checkPolicy fails, as it was told to",
    ]


def test_called_processes_count(bpmn):
    bpmn.engine.deploy(calling(catches=True), throwing("child"))
    instance = bpmn.start("main")
    bpmn.expect(instance).is_waiting_at("pick")
    bpmn.complete(instance, "pick", {"stock": 0})
    bpmn.expect(instance).has_passed("call", "pick", "sorry")


def test_the_status_is_looked_up_anew(bpmn):
    bpmn.engine.deploy(throwing())
    expect = bpmn.expect(instance := bpmn.start("main")).is_active()
    bpmn.engine.instances.cancel(instance.id)
    expect.is_cancelled().is_waiting_at()


def test_a_stand_in_serves_a_topic(bpmn):
    bpmn.engine.deploy(model(line('<serviceTask id="x" camunda:type="external" camunda:topic="ship"/>')))
    bpmn.stand_in("ship", {"sent": True}, fails=1)
    instance = bpmn.start("main")
    bpmn.wait("1 hour")
    bpmn.expect(instance).is_completed().has_variables(sent=True)


@pytest.mark.parametrize(
    ("key", "returns", "differs"),
    [
        (lambda ctx: ctx.idempotency_key, lambda ctx: ctx["n"] + 1, None),
        (lambda ctx: uuid.uuid4(), lambda ctx: 1, "effects"),
        (lambda ctx: 1, lambda ctx: str(uuid.uuid4()), "variables"),
    ],
)
def test_running_a_job_twice_shows_whether_it_is_idempotent(bpmn, key, returns, differs):
    calls = []
    bpmn.engine.handler("pay")(lambda ctx: calls.append(key(ctx)) or {"n": returns(ctx)})
    bpmn.engine.deploy(model(line(job("pay"))))
    instance = bpmn.engine.start("main", {"n": 1})
    (pending,) = bpmn.engine.jobs.list()
    if differs:
        with pytest.raises(AssertionError, match=f"not idempotent.*\n{differs} after one run"):
            bpmn.run_twice(pending, effects=lambda: set(calls))
    else:
        bpmn.run_twice(pending, effects=lambda: set(calls))
        bpmn.expect(instance).is_completed().has_variables(n=2)
    assert len(calls) == 2


USERS_TEST = """
def test_timeout(bpmn):
    bpmn.engine.deploy("expense.bpmn")
    bpmn.stand_in_for_the_rest()
    bpmn.start("expense", {"amount": 5})
    bpmn.wait("3 days")
"""


def test_scenarios_are_collected_and_coverage_adds_up_across_processes(tmp_path):
    shutil.copy(EXPENSE, tmp_path)
    (tmp_path / "test_it.py").write_text(USERS_TEST)
    (tmp_path / "e.scenarios.yaml").write_text(
        "model: expense.bpmn\nscenarios:\n- name: Rejected\n  variables: {amount: 5}\n"
        "  stand-ins: {checkPolicy: {error: POLICY_VIOLATION}}\n  expect: {waiting: approve}"
    )
    options = ["-n", "1", "-p", "no:hypothesispytest", "--bpmn-min-coverage", "90", "--bpmn-report", "out.html"]
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed, 1 passed" in done.stdout, done.stdout
    assert "e.scenarios.yaml:6\nexpected: waiting at 'Approve expense'" in done.stdout
    assert "Coverage: 59% (8 of 12 elements, 5 of 10 flows)" in done.stdout
    assert "below the minimum of 90%" in done.stdout
    assert "59%" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_the_plugin_is_light_to_import():
    code = "import sys, bpmnkit.testing.plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"sqlalchemy", "pydantic", "lxml", "yaml"}.isdisjoint(loaded)


@pytest.mark.parametrize("deployed_first", [True, False])
def test_a_stand_in_goes_by_its_name_in_the_diagram(bpmn, deployed_first):
    bpmn.engine.handler("checkPolicy")(lambda ctx: 1 / 0)
    if deployed_first:
        bpmn.engine.deploy(EXPENSE)
    bpmn.stand_in("check policy", {"withinPolicy": False})
    bpmn.engine.deploy(EXPENSE)
    bpmn.expect(bpmn.start("expense", {"amount": 1500})).is_waiting_at("approve")


@pytest.mark.parametrize(("name", "words"), [("checkPolcy", "did you mean 'checkPolicy'"), ("approve", "no handler")])
def test_a_stand_in_that_would_do_nothing_is_refused(bpmn, name, words):
    bpmn.engine.deploy(EXPENSE)
    with pytest.raises(InvalidInput, match=words):
        bpmn.stand_in(name)


def test_a_failed_job_is_told_with_its_exception(bpmn):
    bpmn.engine.deploy(model(line(job("pay"))))
    bpmn.engine.handler("pay")(lambda ctx: ctx["amout"])
    with pytest.raises(AssertionError, match="UnsetVariable: no variable 'amout' is set"):
        bpmn.expect(bpmn.start("main")).is_completed()


def test_a_transaction_on_the_fixtures_database_can_be_rolled_back(bpmn, bpmn_database):
    bpmn.engine.deploy(EXPENSE)
    with Session(bpmn_database) as session:
        bpmn.engine.within(session).start("expense", {"amount": 1})
        assert bpmn.engine.instances.count() == 0
        session.rollback()
    assert bpmn.engine.instances.count() == 0
