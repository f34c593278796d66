"""`bpmnkit tasks`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bpmnkit.cli import output
from bpmnkit.cli.common import Vars, parse_variables
from bpmnkit.cli.options import (
    BusinessKey,
    Element,
    Id,
    Instance,
    Options,
    Process,
    Reason,
    Signature,
    deployed,
    filter_option,
    operator,
    word,
)
from bpmnkit.cli.session import Group, Page, Session
from bpmnkit.errors import InvalidInput

if TYPE_CHECKING:
    from bpmnkit import Actor
    from bpmnkit.tasks import Task

command = Group("See and act on user tasks.")

To = Annotated[str, typer.Argument(metavar="USER", help="Who gets it.")]


@dataclass
class Person(Options):
    user: Annotated[str | None, typer.Option(help="Act for this user; by default as the application.")] = None
    group: Annotated[
        list[str] | None, typer.Option(help="One of their groups, which checks that they are eligible. Repeatable.")
    ] = None

    def actor(self) -> "Actor | str | None":
        from bpmnkit import Actor

        if self.group and not self.user:
            raise InvalidInput("--group needs --user")
        return Actor(self.user, self.group) if self.user and self.group else self.user

    def given(self) -> dict[str, Any]:
        """The trail names the user for whom this was done, so the correlation id says who typed it."""
        return {"actor": self.actor(), "correlation_id": f"cli:{operator() or ''}"}


@command.verb
def list_(
    session: Session,
    page: Page,
    status: Annotated[str, filter_option(help="open, pending, claimed, completed, cancelled or all.")] = "open",
    process: Process = None,
    element: Element = None,
    instance: Instance = None,
    business_key: BusinessKey = None,
    assignee: Annotated[str | None, filter_option(help="The user who has it.")] = None,
    candidate_group: Annotated[str | None, filter_option(help="A group that it is offered to.")] = None,
    sla: Annotated[str | None, filter_option(help="The status of its SLA, such as breached.")] = None,
) -> None:
    """The tasks that match, oldest first."""
    page.show(
        session, session.engine.tasks, "id name element_id instance_id status assignee priority due_at sla_status",
        status=word(status), process=deployed(session.engine, process), element_id=element, instance_id=instance,
        business_key=business_key, assignee=assignee, candidate_group=candidate_group, sla_status=word(sla),
    )  # fmt: skip


@command.verb
def show(session: Session, id: Id) -> None:
    """One task, with its inputs and its SLA."""
    task = session.engine.tasks.get(id)
    sla = output.fields(task.sla, "id", "task_id", "instance_id", "element_id") if task.sla else []
    inputs = output.section("Inputs", output.variables(task.inputs))
    session.answer(task, [*output.fields(task, "inputs", "sla"), *inputs, *output.section("SLA", sla)])


@command.verb
def audit(session: Session, id: Id) -> None:
    """A task's audit trail, which outlasts the task."""
    session.table(session.engine.tasks.audit(id), "at action actor correlation_id reason denied after")


@command.verb
def claim(session: Session, person: Person, id: Id) -> None:
    """Claim a task for --user."""
    if person.actor() is None:
        raise InvalidInput("name who claims it with --user")
    _tell(session, session.engine.tasks.claim(id, **person.given()))


@command.verb
def unclaim(session: Session, person: Person, id: Id, reason: Reason = None) -> None:
    """Offer a claimed task to its candidates again."""
    _tell(session, session.engine.tasks.unclaim(id, reason=reason, **person.given()))


@command.verb
def reassign(session: Session, signed: Signature, id: Id, to: To) -> None:
    """Give a task to someone else. It needs --reason."""
    _tell(session, session.engine.tasks.reassign(id, to, **signed.given()))


@command.verb
def complete(
    session: Session,
    person: Person,
    id: Id,
    var: Vars = None,
    command: Annotated[str | None, typer.Option(help="By this command of its contract; --var is its payload.")] = None,
    reason: Reason = None,
    evidence: Annotated[list[str] | None, typer.Option(help="A reference to evidence. Repeatable.")] = None,
) -> None:
    """Complete a task, and run its instance until it waits or ends."""
    tasks, variables = session.engine.tasks, parse_variables(var)
    given: dict[str, Any] = person.given() | {"reason": reason, "evidence": evidence or ()}
    _tell(
        session, tasks.command(id, command, variables, **given) if command else tasks.complete(id, variables, **given)
    )


@command.verb
def cancel(session: Session, signed: Signature, id: Id) -> None:
    """End a task without moving its instance. That raises an incident, whose retry offers the task again."""
    _tell(session, session.engine.tasks.cancel(id, **signed.given()))


def _tell(session: Session, task: "Task") -> None:
    session.answer(task, f"Task {task.id} is {task.status}" + (f", by {task.assignee}." if task.assignee else "."))
