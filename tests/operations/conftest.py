import sys

import pytest

from tests.operations.support import Shell


@pytest.fixture
def shell(capsys, monkeypatch):
    for name in ("BPMNKIT_DB", "BPMNKIT_APP"):
        monkeypatch.setenv(name, "")  # so that what a command sets is undone too
    monkeypatch.setenv("BPMNKIT_ACTOR", "olga")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return Shell(capsys)
