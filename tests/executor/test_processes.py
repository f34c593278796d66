"""Workers as processes, which are killed and stopped."""

import signal
import subprocess
import sys

import pytest

from bpmnkit import Engine
from bpmnkit.jobs.queue import FATAL_LAPSES
from samples.expense import app as expense
from tests.bpmn import job, line, model
from tests.conftest import ROOT
from tests.executor.support import PATIENCE, all_ended, eventually, worker


@pytest.fixture
def engine(url):
    with Engine(url) as engine:
        yield engine


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """The instance and the process of each handler call so far."""
    monkeypatch.setenv("FOLDER", str(tmp_path))
    (tmp_path / "calls").touch()
    return lambda: [tuple(call.split()) for call in (tmp_path / "calls").read_text().splitlines()]


def test_the_expense_sample_survives_a_kill_while_it_waits_and_while_a_job_runs(url, calls, tmp_path):
    stuck = {"app": "tests.executor.app:stuck_expense"}
    with expense.build(url) as engine:
        claim = engine.start("expense", {"amount": 1500})
        with worker(url, "--lease", "0.5", **stuck):
            (task,) = eventually(engine.tasks.list)
        engine.tasks.complete(task.id, {"approved": True})
        with worker(url, "--lease", "0.5", **stuck):
            eventually(calls)
        (tmp_path / "open").touch()
        with worker(url, **stuck):
            all_ended(engine)
        entered = [event.element_id for event in engine.history.list(instance_id=claim.id, type="entered")]
    assert entered == [
        "submitted",
        "checkPolicy",
        "policyGateway",
        "approve",
        "approvalGateway",
        "reimburse",
        "reimbursed",
    ]
    assert len(calls()) == 2


def test_a_job_that_kills_its_workers_ends_in_an_incident_and_takes_no_other_with_it(engine, url, calls):
    engine.deploy(model(line(job("crash")), id="poison"), model(line(job("note"))))
    engine.start("poison")
    engine.start_many("main", [{}] * 5)
    deaths = 0
    while not engine.incidents.count():
        with worker(url, "--lease", "0.3") as process:
            eventually(
                lambda: (
                    process.poll() is not None
                    or (engine.incidents.count() and not engine.instances.count(process="main", status="active"))
                )
            )
            deaths += process.poll() is not None
    assert deaths == FATAL_LAPSES
    assert [(incident.process, incident.error_type) for incident in engine.incidents.list()] == [
        ("poison", "WorkerLost")
    ]


def test_processes_share_one_store_and_run_each_job_once(engine, url, calls):
    engine.deploy(model(line(job("first", "note"), job("second", "note"))))
    with worker(url, "--processes", "2") as supervisor:
        started = 0
        while started < 500 or len({pid for _, pid in calls()}) < 2:
            started += len(engine.start_many("main", [{}] * 50))
            all_ended(engine)
        supervisor.terminate()
        assert supervisor.wait(PATIENCE) == 0
    assert sorted(id for id, _ in calls()) == sorted(instance.id for instance in engine.instances.list() * 2)
    assert engine.history.list(type="failed") == []


def test_sigterm_finishes_running_jobs_and_hands_back_the_rest(engine, url, calls, tmp_path):
    engine.deploy(model(line(job("block"), job("note"))))
    engine.start_many("main", [{}] * 6)
    with worker(url, "--concurrency", "2", stderr=subprocess.PIPE) as process:
        eventually(lambda: len(calls()) == 2)
        process.send_signal(signal.SIGTERM)
        assert any(b"stopping" in logged for logged in process.stderr)
        (tmp_path / "open").touch()
        assert process.wait(PATIENCE) == 0
    left = sorted((job.element_id, job.status, job.retries) for job in engine.jobs.list())
    assert left == [("block", "ready", 3)] * 4 + [("note", "ready", 3)] * 2


def test_a_wrong_app_is_explained():
    result = subprocess.run(
        [sys.executable, "-m", "bpmnkit", "worker", "nowhere:engine"], cwd=ROOT, capture_output=True
    )
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert b"nowhere" in result.stderr
