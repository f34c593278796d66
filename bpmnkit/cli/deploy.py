"""`bpmnkit deploy`."""

from pathlib import Path
from typing import Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.session import Session, flattened


@flattened
def command(session: Session, models: Annotated[list[Path], typer.Argument(help="Files or folders.")]) -> None:
    """Deploy models together. What is unchanged keeps its version."""
    session.may_create = True
    deployment = session.engine.deploy(*models)
    for warning in deployment.warnings:
        output.note(f"warning: {warning}")
    new = deployment.id if deployment.changed else None
    rows = [
        (d.process, d.version, "new" if d.deployment_id == new else "unchanged", d.file, d.id)
        for d in deployment.definitions
    ]
    session.answer(deployment, output.lines([("PROCESS", "VERSION", "STATUS", "FILE", "ID"), *rows]))
