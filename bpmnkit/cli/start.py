"""`bpmnkit start`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import typer

from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.session import Session, flattened
from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import counted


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
    each: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(metavar="FILE", help="Start one for each line, a JSON object of variables; all or none."),
    ] = None,
) -> None:
    """Start an instance, and run it until it waits or ends."""
    process, variables = process.strip(), parse_variables(var)
    if each is None:
        instance = session.engine.start(
            process, variables, business_key=business_key, version=version, before=before or (), started_by=actor,
            idempotency_key=idempotency_key,
        )  # fmt: skip
        session.answer(instance, f"{instance.id}  {instance.process} version {instance.version} is {instance.status}")
    elif business_key or version or before or idempotency_key:
        raise InvalidInput("--each takes no other options than --var and --actor, which all instances share")
    else:
        sets = [variables | own for own in _objects(each.read())]
        started = session.engine.start_many(process, sets, started_by=actor)
        session.answer(started, f"Started {counted(len(started), 'instance')}.")


def _objects(content: bytes) -> Iterator[dict[str, Any]]:
    text = content.decode(json.detect_encoding(content), errors="surrogateescape")
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InvalidInput(f"line {number} is not a JSON object in Unicode: {error}") from None
