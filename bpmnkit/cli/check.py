"""`bpmnkit check`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from bpmnkit.cli.common import App, Json, load_app
from bpmnkit.cli.modelling import say
from bpmnkit.errors import Problem
from bpmnkit.workbench.check import check
from bpmnkit.workbench.wording import counted


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Models, or folders of them.")],
    format: Annotated[Format, typer.Option(case_sensitive=False, help="github gives annotations.")] = Format.TEXT,
    json: Json = False,
    app: App = None,
) -> None:
    """Report every error and warning in models. Fails on errors only."""
    with load_app(app) if app else nullcontext() as engine:
        found = check(*paths, app=engine)
    problems = [problem for each in found.values() for problem in each]
    errors = sum(problem.severity == "error" for problem in problems)
    if json or format is Format.JSON:
        print(dumps(msgspec.to_builtins(problems), indent=2))
    else:
        for problem, *repeats in _alike(problems):
            say(*([_annotation(problem, repeats)] if format is Format.GITHUB else _lines(problem, repeats)))
        print(
            f"{counted(len(found), 'file')}: {counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        )
    sys.exit(1 if errors else 0)


def _alike(problems: list[Problem]) -> Iterable[list[Problem]]:
    """A file's warnings that differ at most in their example are told once, or they would drown the rest."""
    groups: dict[object, list[Problem]] = {}
    for problem in problems:
        kind = (problem.file, problem.cause.partition(" when ")[0]) if problem.severity == "warning" else problem
        groups.setdefault(kind, []).append(problem)
    return groups.values()


def _also(repeats: list[Problem]) -> str:
    places = (" ".join(f"{each.element or ''} (line {each.line or 1})".split()) for each in repeats)
    return f"also at: {', '.join(dict.fromkeys(places))}"


def _lines(problem: Problem, repeats: list[Problem]) -> Iterator[str]:
    place = f"{problem.file}:{problem.line}" if problem.line else problem.file
    yield " ".join(f"{place}: {problem.severity}: {_message(problem)}".splitlines())
    if problem.fix:
        yield "    " + " ".join(f"fix: {problem.fix}".splitlines())
    if repeats:
        yield f"    {_also(repeats)}"


def _message(problem: Problem) -> str:
    return f"{problem.element}: {problem.cause}" if problem.element else problem.cause


def _annotation(problem: Problem, repeats: list[Problem]) -> str:
    file = _escaped(problem.file).replace(":", "%3A").replace(",", "%2C")
    message = _message(problem) + (f" ({problem.fix})" if problem.fix else "")
    message += f"\n{_also(repeats)}" if repeats else ""
    return f"::{problem.severity} file={file},line={problem.line or 1}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
