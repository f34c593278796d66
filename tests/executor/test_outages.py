"""A database that goes away, fills up, or stands behind a pooler."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager

import psycopg
import pytest
import sqlalchemy as sa

from bpmnkit import Engine, StoreError
from bpmnkit.jobs import executor
from tests import postgres
from tests.bpmn import job, line, model
from tests.conftest import require
from tests.executor.support import PATIENCE, Gate, all_ended, eventually, worker


def cut(url, condition="true"):
    with psycopg.connect(url, autocommit=True) as connection:
        others = f"datname = current_database() AND pid <> pg_backend_pid() AND {condition}"
        return connection.execute(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
        ).rowcount


def test_a_restart_under_running_jobs_costs_no_attempt_and_no_second_run(postgres_server):
    require(postgres.binaries(), "PostgreSQL's initdb")
    with postgres.Server() as server, Engine(server.url) as engine:
        engine.deploy(model(line(job("first", "slow"), job("second", "slow"))))
        engine.handler("slow")(gate := Gate())
        engine.start_many("main", [{}] * 20)
        with engine.executor():
            gate.wait_for(8)
            server.stop()
            gate.open()
            with pytest.raises(StoreError):
                engine.start("main")
            server.start()
            all_ended(engine)
        assert len(gate.calls) == 40
        assert engine.history.list(type="failed") == []


def test_a_relay_that_calls_the_engine_during_a_restart_spends_no_attempt(postgres_server):
    require(postgres.binaries(), "PostgreSQL's initdb")
    attempts = []

    def relay(message):
        attempts.append(message.attempt)
        if len(attempts) == 1:
            server.stop()
        try:
            engine.publish("Reply")
        finally:
            if len(attempts) == 1:
                server.start()

    with postgres.Server() as server, Engine(server.url) as engine:
        engine.deploy(model(line(job("ask"))))
        engine.handler("ask")(lambda ctx: ctx.outbox.send("requests", {}))
        engine.relay("requests")(relay)
        engine.start("main")
        with engine.executor():
            eventually(lambda: len(attempts) > 1)
        assert (attempts, engine.inbox.count()) == ([1, 1], 1)


def test_a_handler_that_loses_its_connection_spends_no_attempt(postgres_url):
    attempts = []

    def write(ctx):
        attempts.append(ctx.attempt)
        ctx.connection.execute(sa.text("SELECT 1"))
        if len(attempts) == 1:
            cut(postgres_url)
        ctx.connection.execute(sa.text("SELECT 1"))

    with Engine(postgres_url) as engine:
        engine.deploy(model(line(job("write"))))
        engine.handler("write")(write)
        engine.start("main")
        with engine.executor():
            eventually(lambda: len(attempts) == 2)
            all_ended(engine)
    assert attempts == [1, 1]


def test_other_processes_wake_a_worker_also_after_its_listener_was_cut(postgres_url, monkeypatch):
    monkeypatch.setattr(executor, "POLL_SECONDS", 2 * PATIENCE)
    monkeypatch.setattr(executor, "BACKSTOP_SECONDS", 2 * PATIENCE)
    with Engine(postgres_url) as engine, Engine(postgres_url) as elsewhere, psycopg.connect(postgres_url) as old:
        engine.deploy(model(line(job("work"))))
        engine.handler("work")(lambda ctx: None)
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        old.execute("SELECT count(*) FROM bpmnkit_jobs")  # a snapshot that stays open
        with engine.executor():
            for _ in range(2):
                eventually(lambda: engine._store.db.pool.doorbell.hears_others)
                elsewhere.start_many("main", [{}] * 100)
                all_ended(elsewhere)
                assert eventually(lambda: cut(postgres_url, "query LIKE 'LISTEN%'")) == 1
        assert engine.instances.count(status="completed") == 200


def test_a_row_that_the_application_keeps_locked_holds_up_no_other_instance(postgres_url):
    with Engine(postgres_url) as engine, psycopg.connect(postgres_url) as application:
        engine.deploy(model(line(job("slow"))))
        engine.handler("slow")(gate := Gate())
        locked, *_ = engine.start_many("main", [{}] * 20)
        with engine.executor():
            gate.wait_for(8)
            application.execute("SELECT 1 FROM bpmnkit_instances WHERE id = %s FOR UPDATE", [locked.id])
            gate.open()
            eventually(lambda: engine.instances.count(status="active") == 1)
            application.commit()
            all_ended(engine)
    assert len(gate.calls) == 20


def test_a_full_disk_costs_no_attempt_and_no_second_run(tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setenv("FOLDER", str(tmp_path))
    url, calls = f"sqlite:///{tmp_path}/test.db", tmp_path / "calls"
    with Engine(url) as engine:
        engine.deploy(model(line(job("block"))))
        engine.start_many("main", [{}] * 3)
        with worker(url, stderr=subprocess.PIPE) as process:
            eventually(lambda: calls.exists() and calls.read_text().count("\n") == 3)
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, -1))  # no file of the worker's can grow
            (tmp_path / "open").touch()
            assert any(b"keeps trying" in logged for logged in process.stderr)
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (-1, -1))
            all_ended(engine)
        assert calls.read_text().count("\n") == 3
        assert engine.history.list(type="failed") == []


@contextmanager
def pgbouncer(url):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "PgBouncer")
    target, port = sa.make_url(url), postgres.free_port()
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\n* = host={target.host} port={target.port} user={target.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        settings.flush()
        os.chmod(settings.name, 0o644)
        with subprocess.Popen([program, "-q", settings.name], user="nobody" if os.geteuid() == 0 else None) as process:
            try:
                eventually(lambda: is_open(port))
                yield target.set(port=port).render_as_string()
            finally:
                process.kill()


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_workers_run_through_pgbouncer_in_transaction_mode(postgres_url):
    with pgbouncer(postgres_url) as url, Engine(url) as engine, Engine(url) as elsewhere:
        engine.deploy(model(line(job("first", "work"), job("second", "work"))))
        engine.handler("work")(lambda ctx: {"n": ctx["n"] + ctx.connection.scalar(sa.text("SELECT 1"))})
        with engine.executor(), engine.executor():
            instances = [elsewhere.start("main", {"n": 0}) for _ in range(30)]
            all_ended(elsewhere)
        assert [engine.instances.variables(instance.id) for instance in instances] == [{"n": 2}] * 30
        assert engine.history.list(type="failed") == []
