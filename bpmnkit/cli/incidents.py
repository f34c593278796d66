"""`bpmnkit incidents`."""

from typing import Annotated, Any

import typer

from bpmnkit.cli import output
from bpmnkit.cli.options import Id, JobFilters, MaybeIds, Retries, Signature, span
from bpmnkit.cli.session import Group, Page, Session
from bpmnkit.errors import InvalidInput
from bpmnkit.workbench.wording import counted

command = Group("See and retry the jobs that have no attempts left.")


def _given(session: Session, filters: JobFilters) -> dict[str, Any]:
    """An instance is just as stuck when the incident is in one that it called."""
    return filters.given(session.engine) | ({"called": True} if filters.instance else {})


@command.verb
def list_(session: Session, page: Page, filters: JobFilters) -> None:
    """The incidents that match, oldest first."""
    columns = "id process element_id instance_id business_key created_at error_type message"
    page.show(session, session.engine.incidents, columns, **_given(session, filters))


@command.verb
def groups(session: Session, filters: JobFilters) -> None:
    """How many there are, by element and cause, each group with one example."""
    found = session.engine.incidents.groups(**_given(session, filters))
    session.table(found, "count process element_id error_type first_at last_at id message")


@command.verb
def show(session: Session, id: Id) -> None:
    """One incident, with its traceback."""
    incident = session.engine.incidents.get(id)
    traceback = output.section("Traceback", (incident.traceback or "").splitlines())
    session.answer(incident, [*output.fields(incident, "job_id", "traceback"), *traceback])


@command.verb
def retry(
    session: Session,
    signed: Signature,
    filters: JobFilters,
    ids: MaybeIds = None,
    all: Annotated[bool, typer.Option("--all", help="Every incident that there is.")] = False,
    retries: Retries = 1,
    spread: Annotated[str | None, typer.Option(metavar="DURATION", help="Evenly over this time, such as 10m.")] = None,
) -> None:
    """Retry the given incidents, or all that match. Workers run them."""
    incidents, given = session.engine.incidents, _given(session, filters)
    if ids and (given or all or spread):
        raise InvalidInput("give either ids, or filters with --all and --spread")
    if ids:
        session.each(ids, "Retried", "incident", lambda id: incidents.retry(id, retries, **signed.given()))
        return
    if not (given or all):
        raise InvalidInput("name the incidents by their ids or by filters, or pass --all")
    with output.progress_bar("Retrying") as progress:
        count = incidents.retry_all(
            retries=retries, spread=span(spread or "0"), progress=progress, **signed.given(), **given
        )
    session.answer({"retried": count}, f"Retried {counted(count, 'incident')}.")
