"""What the commands for modelers share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli.common import plain
from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit.workbench.project import Project
    from bpmnkit.workbench.scenarios.format import Scenario

_SOURCES = (".bpmn", ".json", ".yaml", ".yml", ".py")


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line), flush=True)


def output_path(path: Path | None) -> Path | None:
    """Refuse before the work begins what could not be written after it, or would replace a model."""
    if path and (path.name.lower().endswith((*_SOURCES, ".bpmn20.xml")) or path.is_dir()):
        raise InvalidInput(f"the output cannot be written to {path}; name a file such as out.html or out.svg")
    return path


def write(path: Path, text: str) -> None:
    output_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
    say(f"Wrote {path}")


def save_scenarios(path: Path, project: "Project", scenarios: "list[Scenario]", trial: bool = False) -> None:
    """Add them to the file. A trial only makes sure that this will be possible, so that no play is lost."""
    from bpmnkit.workbench.scenarios.writing import with_added

    text = with_added(path, project, scenarios)
    if not trial:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        say(f"Saved {counted(len(scenarios), 'scenario')} in {path}")


Model = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="A BPMN file, or a JSON or YAML one.")]
ProcessId = Annotated[str | None, typer.Option("--process", metavar="ID", help="One of the file's processes.")]
SavePath = Annotated[
    Path | None, typer.Option("--save", metavar="YAML", dir_okay=False, help="Add to this file of scenarios.")
]
ReportPath = Annotated[
    Path | None, typer.Option("--report", metavar="HTML", callback=output_path, help="Write a page with the diagram.")
]
