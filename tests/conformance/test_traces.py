"""Walks recorded on Camunda 7.24, from ../shared, replayed in memory and on PostgreSQL."""

import runpy
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from tests.conformance.driver import Driver
from tests.conftest import ROOT

REPLAY = ROOT.parent / "shared" / "conformance" / "replay.py"
replay = runpy.run_path(str(REPLAY)) if REPLAY.exists() else {"load": list}
TRACES = {trace["id"]: trace for trace in replay["load"]()}
DIFFERENCES = tomllib.loads(Path(__file__).with_name("differences.toml").read_text()).values()
CAUSES = {id: difference["cause"] for difference in DIFFERENCES for id in difference["traces"]}
LEAST_MATCHING = {"tables": 1, "camunda": 0.99, "real": 0.99, "generated": 0.97}


@pytest.fixture(scope="session")
def postgres_database(postgres_server):
    from tests import postgres

    with postgres.empty_database(postgres_server) as url:
        yield url


@pytest.fixture(params=["memory", "postgresql"])
def store(request, monkeypatch):
    monkeypatch.delenv("BPMNKIT_TEST_URL", raising=False)
    if request.param == "postgresql":
        monkeypatch.setenv("BPMNKIT_TEST_URL", request.getfixturevalue("postgres_database"))


def case(id):
    differs = [pytest.mark.xfail(reason=CAUSES[id], raises=AssertionError, strict=True)] if id in CAUSES else []
    return pytest.param(id, marks=differs)


@pytest.mark.parametrize("id", [case(id) for id in TRACES])
def test_trace(store, id):
    found = "\n".join(replay["replay"](TRACES[id], Driver))
    if "Traceback" in found:
        pytest.fail(found)  # a crash is no difference
    assert not found, found


def test_few_traces_are_listed_as_differences(shared):
    assert CAUSES.keys() <= TRACES.keys()
    total, listed = (Counter(id.partition("/")[0] for id in ids) for ids in (TRACES, CAUSES))
    for group, share in LEAST_MATCHING.items():
        assert 1 - listed[group] / total[group] >= share
