import pytest

from bpmnkit.server import create_app
from bpmnkit.tasks import Policy
from tests.console.support import Visitor, credential


def visitors(engine):
    engine.tasks.set_policy(Policy(supervisors="supervisors"))
    app = create_app(engine)
    return lambda actor=None: Visitor(app, credential(engine, actor))


@pytest.fixture
def visit(memory):
    """Signs an actor in, or without one an operator, to the console of the engine in memory."""
    return visitors(memory)


@pytest.fixture
def visit_stored(engine):
    """The same on each database."""
    return visitors(engine)
