"""`bpmnkit deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.session import Session, flattened


@flattened
def command(session: Session, models: Annotated[list[Path], typer.Argument(help="Files or folders.")]) -> None:
    """Deploy models together. What is unchanged keeps its version."""
    deployment = session.engine.deploy(*models)
    for warning in deployment.warnings:
        output.note(f"warning: {warning}")
    summary = "Deployed." if deployment.changed else "All of it was deployed already."
    session.answer(deployment, [*output.table(deployment.definitions, "process version name file id"), summary])
