"""`bpmnkit instances`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.common import EXIT_CODES, Vars, parse_variables
from bpmnkit.cli.options import DryRun, Id, Ids, InstanceFilters, MaybeIds, Signature, read_ids
from bpmnkit.cli.session import Group, Page, Session
from bpmnkit.errors import Conflict, InvalidInput
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit.records import Migration

command = Group("Find, repair and migrate instances.")

COLUMNS = "id process version business_key status suspended started_at ended_at"
EXAMPLES = 3


@command.verb
def list_(session: Session, page: Page, filters: InstanceFilters) -> None:
    """The instances that match, oldest first."""
    page.show(session, session.engine.instances, COLUMNS, **filters.given(session.engine))


@command.verb
def show(session: Session, id: Id) -> None:
    """One instance: what it waits for, its incidents, its variables and the instances that it called."""
    engine = session.engine
    instance, waits, variables = engine.instances.get(id), engine.instances.waits(id), engine.instances.variables(id)
    incidents, called = engine.incidents.list(instance_id=id, called=True), engine.instances.list(parent_id=id)
    session.answer(
        {**dict(instance), "waits": waits, "incidents": incidents, "variables": variables, "called": called},
        [
            *output.fields(instance),
            *output.section("Waits", output.table(waits, "id element_id kind name due_at")),
            *output.section("Incidents", output.table(incidents, "id process element_id error_type message")),
            *output.section("Variables", output.variables(variables)),
            *output.section("Called", output.table(called, COLUMNS)),
        ],
    )


@command.verb
def set_(
    session: Session,
    signed: Signature,
    id: Id,
    pairs: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE", help="JSON, or else text.")] = None,
    var: Vars = None,
    element: Annotated[str | None, typer.Option(help="As this active element, to reach its local ones.")] = None,
) -> None:
    """Set variables."""
    if not (variables := parse_variables([*(pairs or ()), *(var or ())])):
        raise InvalidInput("name at least one variable, as NAME=VALUE")
    session.engine.instances.set_variables(id, variables, element_id=element, **signed.given())
    session.answer(variables, f"Set {', '.join(variables)}.")


@command.verb
def trigger(session: Session, signed: Signature, id: Id, element: str, var: Vars = None) -> None:
    """Continue a receive task, or a message or signal event, as if its event had come."""
    session.engine.instances.trigger(id, element, parse_variables(var), **signed.given())
    _tell_where(session, id)


@command.verb
def modify(
    session: Session,
    signed: Signature,
    id: Id,
    cancel: Annotated[list[str] | None, typer.Option(metavar="ELEMENT", help="Cancel it. Repeatable.")] = None,
    start_before: Annotated[
        list[str] | None, typer.Option(metavar="ELEMENT", help="Put a token before it. Repeatable.")
    ] = None,
    var: Vars = None,
) -> None:
    """Move tokens, in one step."""
    session.engine.instances.modify(
        id, cancel=cancel or (), start_before=start_before or (), variables=parse_variables(var), **signed.given()
    )
    _tell_where(session, id)


def _tell_where(session: Session, id: str) -> None:
    instance, tokens = session.engine.instances.get(id), session.engine.instances.tokens(id)
    where = f", at {', '.join(tokens)}" if tokens else ""
    session.answer({**dict(instance), "tokens": tokens}, f"Instance {id} is {instance.status}{where}.")


@command.verb
def suspend(session: Session, signed: Signature, ids: Ids) -> None:
    """Stop instances, and those that they called, from moving."""
    session.each(ids, "Suspended", "instance", lambda id: session.engine.instances.suspend(id, **signed.given()))


@command.verb
def resume(session: Session, signed: Signature, ids: Ids) -> None:
    """Let suspended instances go on."""
    session.each(ids, "Resumed", "instance", lambda id: session.engine.instances.resume(id, **signed.given()))


@command.verb
def cancel(session: Session, signed: Signature, ids: Ids) -> None:
    """End instances, and those that they called."""
    session.each(ids, "Cancelled", "instance", lambda id: session.engine.instances.cancel(id, **signed.given()))


@command.verb
def migrate(
    session: Session,
    signed: Signature,
    filters: InstanceFilters,
    ids: MaybeIds = None,
    to_version: Annotated[int | None, typer.Option(help="By default the latest.")] = None,
    map: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="An element whose id has changed. Repeatable.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Move the given instances, or a process's active ones that match, to another version. Run it again to resume."""
    instances, given, chosen = session.engine.instances, filters.given(session.engine), read_ids(ids)
    if not ids and "process" not in given:
        raise InvalidInput("name the instances by their ids, or with --process")
    if given:
        chosen = [found.id for found in instances.list(**{"status": "active", **given}, ids=chosen if ids else None)]
    with output.progress_bar("Checking" if dry_run else "Migrating") as progress:
        result = instances.migrate(
            chosen, to_version=to_version, mapping=_mapping(map), dry_run=dry_run, progress=progress, **signed.given()
        )
    session.answer(result, _outcome(result))
    if result.problems:
        raise typer.Exit(EXIT_CODES[Conflict])


def _mapping(pairs: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        old, _, new = (part.strip() for part in pair.partition("="))
        if not old or not new:
            raise InvalidInput(f"{pair!r} is not OLD=NEW")
        mapping[old] = new
    return mapping


def _outcome(result: "Migration") -> Iterator[str]:
    yield f"{'Would migrate' if result.dry_run else 'Migrated'} {counted(len(result.migrated), 'instance')}."
    if result.skipped:
        yield f"Skipped {len(result.skipped):,}: ended, or at that version already."
    by_cause: dict[str, list[str]] = {}
    for id, causes in result.problems.items():
        for cause in causes:
            by_cause.setdefault(cause, []).append(id)
    if by_cause:
        yield f"{counted(len(result.problems), 'instance')} cannot move:"
    for cause, ids in by_cause.items():
        yield f"  {cause}"
        yield f"    {', '.join(ids[:EXAMPLES])}" + (f" and {len(ids) - EXAMPLES:,} more" if ids[EXAMPLES:] else "")
