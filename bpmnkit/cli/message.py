"""`bpmnkit message`."""

from typing import Annotated, Any

import typer

from bpmnkit.cli import output
from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.options import span
from bpmnkit.cli.session import Session, flattened
from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import counted


@flattened
def command(
    session: Session,
    name: Annotated[str, typer.Argument(help="The message's name.")],
    var: Vars = None,
    business_key: Annotated[str | None, typer.Option(help="The receiver's business key.")] = None,
    instance: Annotated[str | None, typer.Option(help="The receiver's id.")] = None,
    match: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable of the receiver. Repeatable.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", help="To every receiver that fits.")] = False,
    publish: Annotated[bool, typer.Option("--publish", help="Keep it until its receiver waits.")] = False,
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Publish it, and keep it this long.")] = None,
    message_id: Annotated[str | None, typer.Option(help="Publish it, unless one with this id was.")] = None,
    signal: Annotated[bool, typer.Option("--signal", help="Broadcast a signal of this name instead.")] = False,
) -> None:
    """Deliver a message to the instance that waits for it, or to a start event."""
    to: dict[str, Any] = {
        "business_key": business_key,
        "instance_id": instance,
        "match": parse_variables(match) or None,
    }
    publish, variables = publish or ttl is not None or message_id is not None, parse_variables(var)
    if all + publish + signal > 1:
        raise InvalidInput("choose one of --all, --publish and --signal")
    if signal and any(value is not None for value in to.values()):
        raise InvalidInput("a signal goes to all who wait for it, so it takes no receiver")
    if signal:
        count = session.engine.signal(name, variables)
        session.answer({"receivers": count}, f"It reached {counted(count, 'receiver')}.")
    elif publish:
        to |= {} if ttl is None else {"ttl": span(ttl)}
        message = session.engine.publish(name, variables=variables, message_id=message_id, **to)
        session.answer(message, output.fields(message, "match", "variables"))
    else:
        session.table(
            session.engine.correlate(name, variables=variables, all=all, **to), "id process business_key status"
        )
