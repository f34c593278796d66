import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bpmnkit.testing import ManualClock

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


def require(present, what):
    """Skip for want of something outside the repository, except in CI, which must have it all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} was not found")


@pytest.fixture(scope="session")
def shared():
    require((ROOT.parent / "shared").is_dir(), "../shared")
    return ROOT.parent / "shared"


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of the server in BPMNKIT_TEST_SERVER, or of a throwaway one."""
    from tests import postgres

    if url := os.environ.get("BPMNKIT_TEST_SERVER"):
        yield url
        return
    require(postgres.binaries(), "PostgreSQL's initdb")
    with postgres.Server() as server:
        yield server.url


@pytest.fixture(scope="session")
def _postgres_database(postgres_server):
    from tests import postgres

    with postgres.empty_database(postgres_server) as url:
        yield url


@pytest.fixture
def postgres_url(_postgres_database):
    """An empty PostgreSQL database. Emptying one is far quicker than making one."""
    import psycopg

    with psycopg.connect(_postgres_database, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return _postgres_database


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """An empty database of each kind."""
    return f"sqlite:///{tmp_path}/test.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def engine(url, clock):
    """An engine on each database, on the manual clock."""
    from bpmnkit import Engine

    with Engine(url, clock=clock) as engine:
        yield engine


@pytest.fixture
def memory(clock):
    """An engine in memory, on the manual clock."""
    from bpmnkit import Engine

    with Engine(clock=clock) as engine:
        yield engine
