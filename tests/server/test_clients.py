"""Camunda's own clients, unmodified, against a running server."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from camunda.client.engine_client import EngineClient
from camunda.external_task.external_task_worker import ExternalTaskWorker
from camunda.process_definition.process_definition_client import ProcessDefinitionClient

from tests.bpmn import job, line, model
from tests.conftest import require
from tests.server.support import SHIP

JAVASCRIPT_CLIENT = "camunda-external-task-client-js@3.1.0"
PLANS = ("complete", "fail", "error")


@pytest.fixture(scope="session")
def javascript(tmp_path_factory):
    """A folder with the client and the worker."""
    require(shutil.which("npm"), "npm")
    folder = tmp_path_factory.mktemp("javascript")
    options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
    done = subprocess.run(["npm", "install", "--prefix", folder, *options, JAVASCRIPT_CLIENT], timeout=120)
    require(done.returncode == 0, JAVASCRIPT_CLIENT)
    shutil.copy(Path(__file__).with_name("worker.mjs"), folder)
    (folder / "label.txt").write_text("fragile")
    return folder


def check_outcomes(engine, ids):
    assert engine.instances.get(ids["complete"]).status == "completed"
    (incident,) = engine.incidents.list()
    assert (incident.instance_id, incident.message, incident.traceback) == (ids["fail"], "no van", "at depot")
    assert [task.element_id for task in engine.tasks.list(instance_id=ids["error"])] == ["search"]
    assert engine.instances.variables(ids["error"]).items() >= {"where": "Oslo", "why": "fell off"}.items()


def test_the_javascript_client_completes_fails_and_raises_errors(stored_api, javascript):
    engine = stored_api.engine
    engine.deploy(SHIP)
    invoice = {"filename": "a.txt", "mimetype": None, "encoding": None, "content": b"12 kr"}
    given = {"order": {"lines": [1]}, "due": datetime(2030, 1, 2, tzinfo=UTC), "note": None, "invoice": invoice}
    ids = {plan: engine.start("shipping", given | {"plan": plan}).id for plan in PLANS}
    environment = {"PATH": os.environ["PATH"], "BASE_URL": f"{stored_api.url}/engine-rest", "API_KEY": stored_api.key}
    done = subprocess.run(["node", "worker.mjs"], cwd=javascript, env=environment, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode()
    check_outcomes(engine, ids)
    assert json.loads(done.stdout)["complete"] == {
        "order": {"lines": [1]}, "due": "2030-01-02T00:00:00.000Z", "note": None, "invoice": ["a.txt", "12 kr"],
        "retries": None, "late": 404,
    }  # fmt: skip
    assert engine.instances.variables(ids["complete"]) == given | {
        "plan": "complete", "count": 3, "big": 2**40, "ratio": 0.5, "ok": True, "text": "Ærø", "nothing": None,
        "at": datetime(2030, 3, 1, 12, 0, 0, 250_000, UTC), "parcel": {"sizes": [1, 2]},
        "label": {"filename": "label.txt", "mimetype": "text/plain", "encoding": None, "content": b"fragile"},
    }  # fmt: skip


@pytest.fixture
def settings(stored_api, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return f"{stored_api.url}/engine-rest", {"auth_basic": {"username": "worker", "password": stored_api.key}}


def test_the_python_client_completes_fails_and_raises_errors(engine, settings):
    (url, config), attempts = settings, []

    def handle(task):
        attempts.append(plan := task.get_variable("plan"))
        if plan == "fail":
            return task.failure("no van", "at depot", max_retries=1, retry_timeout=0)
        if plan == "error":
            return task.bpmn_error("LOST", "fell off", {"where": "Oslo"})
        return task.complete({"lines": task.get_variable("order")["lines"], "nothing": None, "ratio": 0.5})

    engine.deploy(SHIP)
    starter, worker = EngineClient(url, config), ExternalTaskWorker(1, url, config)
    ids = {plan: starter.start_process("shipping", {"plan": plan, "order": {"lines": [1]}})["id"] for plan in PLANS}
    worker.fetch_and_execute("ship", handle, process_variables={"plan": "error"})
    for _ in range(3):
        worker.fetch_and_execute("ship", handle)
    assert attempts == ["error", "complete", "fail", "fail"]
    check_outcomes(engine, ids)
    assert engine.instances.variables(ids["complete"]).items() >= {"lines": [1], "nothing": None, "ratio": 0.5}.items()


def test_the_python_client_starts_correlates_and_sets_retries(engine, settings):
    paid = '<receiveTask id="paid" messageRef="m"/>'
    for tag in ("1.0", "2.0"):
        attributes, declarations = f'camunda:versionTag="{tag}"', '<message id="m" name="Paid"/>'
        engine.deploy(model(line(paid, job("book", retry="R1/PT1S")), attributes=attributes, declarations=declarations))
    engine.handler("book")(lambda ctx: 1 / 0)
    client = ProcessDefinitionClient(*settings)
    id = client.start_process_by_version("main", "1.", {"scan": {"type": "Bytes", "value": "/wA="}}, business_key="K")[
        "id"
    ]
    assert engine.instances.get(id).version == 1
    assert [instance["id"] for instance in client.get_process_instance("main")] == [id]
    assert client.get_process_instance_variable(id, "scan").strip() == "/wA="
    (result,) = client.correlate_message("Paid", business_key="K", process_variables={"amount": 5})
    assert (result["resultType"], result["execution"]["processInstanceId"]) == ("Execution", id)
    engine.run_until_idle()
    (failed,) = client.get_jobs(0, 10, with_failure=True, task_name="book")
    assert (failed["retries"], client.set_job_retry(failed["id"], 2), engine.jobs.get(failed["id"]).retries) == (
        0,
        True,
        2,
    )
