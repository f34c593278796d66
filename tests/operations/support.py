import json
import time
from typing import NamedTuple

import pytest
import sqlalchemy as sa

from bpmnkit.cli import main
from bpmnkit.persistence.tables import metadata


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Shell:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Result(exit.value.code or 0, *self._capsys.readouterr())

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.code == 0, result
        return result.out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)


def execute(engine, *statements):
    """Change the store behind the engine's back."""
    with engine._store.db.transaction() as transaction:
        for statement in statements:
            transaction.execute(sa.text(statement))


def contents(engine):
    """The rows of each table that has any."""
    found = {name[8:]: sorted(map(repr, engine._store.db.select(t.select()))) for name, t in metadata.tables.items()}
    return {name: rows for name, rows in found.items() if rows}
