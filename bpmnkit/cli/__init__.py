"""The `bpmnkit` command. Each command's module is loaded only when it is used, to keep start-up short."""

import gc
import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, cast

import typer

from bpmnkit.cli.common import fail
from bpmnkit.errors import BpmnkitError

# Each module has `command`: a function, or a `typer.Typer` for a group of them.
PANELS = {
    "Modelling": ("check", "run", "explore", "test", "draw"),
    "Running": ("worker", "serve", "deploy", "start", "message"),
    "Operating": ("definitions", "instances", "jobs", "incidents", "tasks", "history", "db"),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("bpmnkit", version("bpmnkit"))
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Check, run and operate BPMN processes."""


def build(wanted: str | None = None) -> typer.Typer:
    """The application, with just the wanted command if there is one of that name."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    commands = {name: panel for panel, names in PANELS.items() for name in names}
    for name in [wanted] if wanted in commands else commands:
        command = import_module(f"bpmnkit.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=commands[name], no_args_is_help=True)
        else:
            app.command(name, rich_help_panel=commands[name])(command)
    return app


def _own_the_process() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # its encoding may lack some letters
    # Most objects come from imports and last to the end, so looking them over as often as usual is a waste.
    gc.set_threshold(20_000)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        _own_the_process()
    try:
        if arguments[:1] == ["check"] and arguments[1:] and not any(word.startswith("-") for word in arguments):
            # Editors run this on every save. It has no options to parse, and typer's parser imports pydantic.
            import_module("bpmnkit.cli.check").command(list(map(Path, arguments[1:])))
        else:
            build(arguments[0] if arguments else None)(arguments, prog_name="bpmnkit")
    except (BpmnkitError, OSError) as error:
        fail(error)
