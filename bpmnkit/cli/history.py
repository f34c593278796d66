"""`bpmnkit history`."""

import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from bpmnkit.cli import output
from bpmnkit.cli.options import (
    DryRun,
    Element,
    Id,
    InstanceFilters,
    Process,
    Signature,
    deployed,
    filter_option,
    span,
    word,
)
from bpmnkit.cli.session import Group, Session
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit.records import HistoryEvent

command = Group("Read, export and purge history.")

Limit = Annotated[int | None, typer.Option(min=0, help="Only the last so many.")]


@command.verb
def show(
    session: Session,
    id: Id,
    type: Annotated[str | None, filter_option(help="Such as set, failed or operation.")] = None,
    element: Element = None,
    called: Annotated[bool, typer.Option(help="With the instances that it called.")] = True,
    last: Limit = None,
) -> None:
    """An instance's timeline: its elements, variable changes, failed attempts and operators' acts."""
    engine = session.engine
    events = engine.history.list(
        instance_id=engine.instances.get(id).id, called=called, type=word(type), element_id=element, limit=last,
        order="newest",
    )[::-1]  # fmt: skip
    session.answer(events, _timeline([event for event in events if type or event.type != "taken"], id))


def _timeline(events: Sequence["HistoryEvent"], id: str) -> Iterator[str]:
    rows = [(e.at, e.type, e.element_id, e.actor, _details(e)) for e in events]
    head, *lines = output.lines([("AT", "EVENT", "ELEMENT", "ACTOR", "DETAILS"), *rows], longest=200)
    yield head
    for event, line in zip(events, lines, strict=True):
        if event.instance_id != id:
            yield f"-- instance {(id := event.instance_id)}"
        yield line
        if event.type == "failed":
            yield from output.indented(output.indented((event.value["traceback"] or "").splitlines()))


def _details(event: "HistoryEvent") -> str:
    match event.type:
        case "set":
            return f"{event.name} = {output.as_json(event.value)}"
        case "failed":
            return f"attempt {event.value['attempt']}: {event.name}: {event.value['message']}"
        case "operation":
            facts = "".join(
                f" {name}={output.as_json(value)}" for name, value in event.value.items() if value is not None
            )
            return f"{event.name}{f' ({event.reason})' if event.reason else ''}{facts}"
        case "ended":
            return f"{event.value}: {event.name}" if event.name else str(event.value)
    return event.name or event.element_name or ""


@command.verb
def operations(session: Session, last: Limit = None) -> None:
    """Operators' acts that concern no single instance."""
    session.table(session.engine.history.operations(limit=last, order="newest")[::-1], "at actor action reason details")


@command.verb
def export(
    session: Session,
    filters: InstanceFilters,
    file: Annotated[Path | None, typer.Argument(help="By default standard output.")] = None,
    format: Annotated[str | None, typer.Option(help="csv or xes; by default the file's suffix.")] = None,
) -> None:
    """Write the history of the instances that match as CSV, or as XES for process mining."""
    history, given = session.engine.history, filters.given(session.engine)
    if file is None or str(file) == "-":
        cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", newline="")
        history.export(sys.stdout, word(format), **given)
        return
    with output.progress_bar("Exporting") as progress:
        count = history.export(file, word(format), progress=progress, **given)
    session.answer({"exported": count}, f"Wrote {counted(count, 'instance')} to {file}.")


@command.verb
def purge(
    session: Session,
    signed: Signature,
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 90d, whatever their historyTimeToLive.")
    ] = None,
    process: Process = None,
    audit_older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Also delete tasks' audit trails of this age.")
    ] = None,
    messages_older_than: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="For dead letters and the keys of messages and starts; by default 30d."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Delete the ended instances whose historyTimeToLive is over, beside live work."""
    typed = {"older_than": older_than, "audit_older_than": audit_older_than, "messages_older_than": messages_older_than}
    ages: dict[str, Any] = {name: span(text) for name, text in typed.items() if text is not None}
    with output.progress_bar("Purging") as progress:
        count = session.engine.history.purge(
            process=deployed(session.engine, process), dry_run=dry_run, progress=progress, **ages, **signed.given()
        )
    verb = "Would purge" if dry_run else "Purged"
    session.answer({"purged": count, "dry_run": dry_run}, f"{verb} {counted(count, 'instance')}.")
