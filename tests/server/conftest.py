import pytest

from tests.server.support import serving


@pytest.fixture
def api(memory):
    """An operator's client of a running server, whose engine is `memory`."""
    with serving(memory) as client:
        yield client


@pytest.fixture
def stored_api(engine):
    """The same on each database, for what depends on it."""
    with serving(engine) as client:
        yield client
