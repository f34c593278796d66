"""`bpmnkit serve` as a process."""

import re
import subprocess
import sys
from contextlib import contextmanager

import httpx

from bpmnkit import Engine
from tests.bpmn import job, line, model

APP = """
import pathlib, time
from bpmnkit import Engine

engine = Engine("sqlite:///bpmnkit.db")
ledger = open("ledger", "w")

@engine.handler("book")
def book(ctx):
    print("booking", flush=True)
    ledger.write("booked")
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
"""


@contextmanager
def serve(folder, *arguments):
    command = [sys.executable, "-m", "bpmnkit", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def words(process, count):
    return [process.stdout.readline().split()[-1] for _ in range(count)]


def test_the_first_start_makes_a_key_and_a_stop_lets_jobs_finish(tmp_path, monkeypatch):
    monkeypatch.delenv("BPMNKIT_DB", raising=False)
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "main.bpmn").write_bytes(model(line(job("book"))))
    with serve(tmp_path, "--app", "app:engine", "main.bpmn") as process, httpx.Client(trust_env=False) as client:
        url, key, link = words(process, 3)
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url)
        assert client.get(f"{url}/v1/health").status_code == 401
        assert client.get(link, follow_redirects=True).status_code == 200
        client.headers["X-API-Key"] = key
        assert client.get(f"{url}/v1/health", headers={"Host": "elsewhere.example"}).status_code == 400
        id = client.post(f"{url}/v1/instances", json={"process": "main"}).json()["id"]
        assert words(process, 1) == ["booking"]
        with client.stream("GET", f"{url}/v1/events") as stream:
            process.terminate()
            assert b"work.snapshot" in stream.read()
        (tmp_path / "go").touch()
        assert process.wait(30) == 0
    assert (tmp_path / "ledger").read_text() == "booked"

    with Engine(f"sqlite:///{tmp_path}/bpmnkit.db") as engine:
        assert engine.instances.get(id).status == "completed"
    with serve(tmp_path) as process:
        url, hint = words(process, 2)
        assert hint == "--new-key."
        assert process.stdout.readline().startswith("An application runs this store's jobs, so none run here")
        assert httpx.get(f"{url}/health", auth=("", key), trust_env=False).json() == {"status": "ok"}


def test_the_environment_may_name_the_application(tmp_path, monkeypatch):
    monkeypatch.delenv("BPMNKIT_DB", raising=False)
    monkeypatch.setenv("BPMNKIT_APP", "app:engine")
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "main.bpmn").write_bytes(model(line(job("book"))))
    with serve(tmp_path, "main.bpmn") as process:
        url, key, _ = words(process, 3)
        assert (tmp_path / "ledger").exists()
        httpx.post(f"{url}/v1/instances", json={"process": "main"}, auth=("", key), trust_env=False)
        assert words(process, 1) == ["booking"]


def test_the_first_start_needs_no_option_and_no_store(tmp_path, monkeypatch):
    monkeypatch.delenv("BPMNKIT_DB", raising=False)
    with serve(tmp_path) as process:
        url, key = words(process, 2)
        assert httpx.get(f"{url}/v1/tasks", auth=("", key), trust_env=False).json()["data"] == []
    assert (tmp_path / "bpmnkit.db").exists()
