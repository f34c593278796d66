"""`bpmnkit jobs`."""

from typing import Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.options import Id, Ids, JobFilters, Retries, Signature, filter_option, moment, span, word
from bpmnkit.cli.session import Group, Page, Session
from bpmnkit.errors import InvalidInput

command = Group("See, reschedule, suspend and run jobs.")

Status = Annotated[str | None, filter_option(help="ready, scheduled, leased, suspended or failed.")]
Process = Annotated[str, typer.Option(help="The process's id.")]
Element = Annotated[str, typer.Option(help="The element's id.")]


@command.verb
def list_(session: Session, page: Page, filters: JobFilters, status: Status = None) -> None:
    """The jobs that match, oldest first. External tasks are listed with --kind external."""
    columns = "id kind process element_id instance_id status priority retries due_at error_type"
    page.show(session, session.engine.jobs, columns, status=word(status), **filters.given(session.engine))


@command.verb
def stats(session: Session, filters: JobFilters, status: Status = None) -> None:
    """How many jobs there are, by element, status and cause."""
    groups = session.engine.jobs.stats(status=word(status), **filters.given(session.engine))
    session.table(groups, "count process element_id kind status error_type due_at")


@command.verb
def show(session: Session, id: Id) -> None:
    """One job."""
    session.answer(job := session.engine.jobs.get(id), output.fields(job))


@command.verb
def run(session: Session, ids: Ids) -> None:
    """Run jobs here and now, due or not. It needs --app."""
    if not session.app:
        raise InvalidInput("a job runs your handlers, and would lose an attempt without them; pass --app")
    session.each(ids, "Ran", "job", session.engine.jobs.run)


@command.verb
def retry(
    session: Session,
    signed: Signature,
    ids: Ids,
    retries: Retries = 1,
    delay: Annotated[str, typer.Option(metavar="DURATION", help="Until one that has failed is due.")] = "0",
) -> None:
    """Set how many attempts jobs have left, which resolves their incidents."""
    jobs, pause = session.engine.jobs, span(delay)
    session.each(ids, "Retried", "job", lambda id: jobs.retry(id, retries, delay=pause, **signed.given()))


@command.verb
def update(
    session: Session,
    signed: Signature,
    ids: Ids,
    due: Annotated[str | None, typer.Option(metavar="TIME", help="Such as now, +2h or 2030-01-31T09:00Z.")] = None,
    priority: Annotated[int | None, typer.Option(help="Higher runs first.")] = None,
) -> None:
    """Change when jobs are due, or their priority."""
    jobs, due_at = session.engine.jobs, moment(session.engine, due)
    session.each(ids, "Changed", "job", lambda id: jobs.update(id, due_at=due_at, priority=priority, **signed.given()))


@command.verb
def suspend(session: Session, signed: Signature, process: Process, element: Element) -> None:
    """Hold back an element's jobs, present and future, while what they depend on is down."""
    count = session.engine.jobs.suspend(process, element, **signed.given())
    session.answer({"suspended": count}, f"Suspended the jobs of {element}; {count:,} were waiting.")


@command.verb
def resume(session: Session, signed: Signature, process: Process, element: Element) -> None:
    """Let an element's jobs run again."""
    count = session.engine.jobs.resume(process, element, **signed.given())
    session.answer({"resumed": count}, f"Resumed the jobs of {element}; {count:,} were held back.")


@command.verb
def suspensions(session: Session) -> None:
    """The elements whose jobs are held back."""
    session.table(session.engine.jobs.suspensions(), "process element_id since")
