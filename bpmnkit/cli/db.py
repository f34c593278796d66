"""`bpmnkit db`."""

from typing import Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.options import Signature
from bpmnkit.cli.session import Group, Session
from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import counted

command = Group("Upgrade and verify the store.")


def _url(session: Session) -> str:
    if not session.db:
        raise InvalidInput("name the database with --db or BPMNKIT_DB; an application cannot open an outdated store")
    return session.url()


@command.verb
def status(session: Session) -> None:
    """The version of the stored schema, and the one that this bpmnkit needs."""
    from bpmnkit import db

    version, needed = db.version(_url(session)), db.latest_version()
    text = f"The schema has version {version}" + ("." if version == needed else f", not {needed}; run `db upgrade`.")
    session.answer({"version": version, "needed": needed}, text if version else "This database holds no bpmnkit store.")


@command.verb
def upgrade(session: Session) -> None:
    """Create or migrate the schema, under a lock. Stop the workers and take a backup first."""
    from bpmnkit import db

    session.may_create = True
    before, after = db.upgrade(_url(session))
    done = "Created" if before is None else "Kept" if before == after else f"Upgraded from version {before}:"
    session.answer({"before": before, "after": after}, f"{done} schema version {after}.")


@command.verb
def verify(
    session: Session,
    signed: Signature,
    repair: Annotated[bool, typer.Option("--repair", help="Restore them from the states, and record it.")] = False,
) -> None:
    """Check that the rows of jobs, tasks and subscriptions agree with the instances' states."""
    from bpmnkit import db

    with output.progress_bar("Verifying") as progress:
        faults = db.verify(session.engine, repair=repair, progress=progress, **signed.given())
    left = sum(not fault.repaired for fault in faults)
    outcome = f"{len(faults) - left:,} repaired" if repair else "run it with --repair"
    summary = f"{counted(len(faults), 'fault')}; {outcome}." if faults else "All rows agree."
    session.answer(faults, [*output.table(faults, "instance_id repaired cause", longest=None), summary])
    if left:
        raise typer.Exit(1)
