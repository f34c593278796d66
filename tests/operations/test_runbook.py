"""The night on which the bank goes down, through the command line alone."""

import subprocess
import sys
from pathlib import Path

from tests.bpmn import job, line, model
from tests.operations.support import until

APP = f"{Path(__file__).with_name('app.py')}:build"
ORDERS = 5000


def test_five_thousand_jobs_fail_are_found_suspended_and_retried(url, shell, tmp_path, monkeypatch):
    def count(*arguments):
        return int(shell(*arguments, "--count"))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BPMNKIT_DB", url)
    Path("order.bpmn").write_bytes(model(line(job("charge", retry="R1/PT1S")), id="order"))
    Path("orders.jsonl").write_text("".join(f'{{"order": {number}}}\n' for number in range(ORDERS)))
    (outage := Path("bank is down")).touch()
    shell("deploy", "order.bpmn")
    shell("start", "order", "--each", "orders.jsonl")
    shell("start", "order", "--var", "order=-1", "--business-key", "expired")
    worker = subprocess.Popen([sys.executable, "-m", "bpmnkit", "worker", APP], stderr=subprocess.DEVNULL)
    try:
        until(lambda: count("incidents") == ORDERS + 1)

        down, expired = shell.json("incidents", "groups")
        assert [(group["error_type"], group["count"]) for group in (down, expired)] == [
            ("ConnectionError", ORDERS),
            ("ValueError", 1),
        ]
        assert 'raise ConnectionError(f"no answer' in shell("incidents", "show", down["id"])

        element = ("--process", down["process"], "--element", down["element_id"])
        shell("jobs", "suspend", *element, "--reason", "the bank is down")
        shell("start", "order", "--var", "order=1")
        retried = shell("incidents", "retry", *element, "--error-type", "ConnectionError", "--spread", "1s")
        assert retried == "Retried 5,000 incidents.\n"
        until(lambda: count("jobs", "--status", "suspended") == ORDERS + 1)
        assert count("incidents") == 1

        outage.unlink()
        shell("jobs", "resume", *element, "--reason", "it is back")
        (id,) = shell("instances", "--incident", "--business-key", "expired", "--ids").split()
        shell("instances", "set", id, "order=8", "--reason", "a new card")
        shell("incidents", "retry", expired["id"])
        until(lambda: count("instances", "--status", "active") == 0)
    finally:
        worker.terminate()
        assert worker.wait(60) == 0

    assert count("instances", "--var", "charged=true", "--status", "completed") == ORDERS + 2
    assert shell.json("jobs", "stats") == shell.json("db", "verify") == []
    assert [(act["actor"], act["action"], act["reason"]) for act in shell.json("history", "operations")] == [
        ("olga", "suspend jobs", "the bank is down"),
        ("olga", "retry", None),
        ("olga", "resume jobs", "it is back"),
    ]
