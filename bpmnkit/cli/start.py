"""`bpmnkit start`."""

from typing import Annotated

import typer

from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.session import Session, flattened


@flattened
def command(
    session: Session,
    process: Annotated[str, typer.Argument(metavar="PROCESS", help="The process's id.")],
    var: Vars = None,
    business_key: Annotated[str | None, typer.Option(help="Your own name for the instance.")] = None,
    version: Annotated[int | None, typer.Option(help="By default the latest.")] = None,
    before: Annotated[
        list[str] | None, typer.Option(metavar="ELEMENT", help="Start here, and not at the start event. Repeatable.")
    ] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A second start with this key starts nothing.")] = None,
    actor: Annotated[str | None, typer.Option(envvar="BPMNKIT_ACTOR", help="Who starts it.")] = None,
) -> None:
    """Start an instance, and run it until it waits or ends."""
    instance = session.engine.start(
        process.strip(), parse_variables(var), business_key=business_key, version=version, before=before or (),
        started_by=actor, idempotency_key=idempotency_key,
    )  # fmt: skip
    session.answer(instance, f"{instance.id}  {instance.process} version {instance.version} is {instance.status}")
