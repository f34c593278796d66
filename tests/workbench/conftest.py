import sys
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

from bpmnkit.cli import main


class Done(NamedTuple):
    code: int
    text: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder. `typed` are the lines that a person answers with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("app", None)  # each sample has a module of this name

    def run(*arguments, typed=()):
        lines = iter(typed)

        def answer(prompt):
            line = next(lines, None)
            if line is None:
                raise EOFError
            print(prompt + line)
            return line

        monkeypatch.setattr("builtins.input", answer)
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as exit:
            code = exit.code
        return Done(code, "".join(capsys.readouterr()))

    yield run
    sys.modules.pop("app", None)


@pytest.fixture
def play(cli):
    """Runs one scenario, given as its YAML, on a model."""

    def run(content, scenario, *options):
        Path("m.bpmn").write_bytes(content)
        body = dedent(scenario).strip().replace("\n", "\n    ")
        Path("m.scenarios.yaml").write_text(f"model: m.bpmn\nscenarios:\n  - {body}\n", encoding="utf-8")
        return cli("test", *options)

    return run
