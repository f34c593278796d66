"""What each action does to a task. `access` has decided by then that it may happen."""

from bpmnkit.tasks import obligations
from bpmnkit.tasks.state import Status, TaskState


def claim(task: TaskState, user: str, at: int) -> None:
    task.status, task.assignee, task.claimed_at = "claimed", user, at


def unclaim(task: TaskState) -> None:
    task.status, task.claimed_at = "pending", None
    if not task.delegated:
        task.assignee = task.nominee


def reassign(task: TaskState, user: str, at: int) -> None:
    """The new assignee holds it, so that the last one cannot carry on as a candidate."""
    claim(task, user, at)
    task.owner, task.delegated, task.nominee = None, False, task.nominee and user


def delegate(task: TaskState, to: str, by: str | None) -> None:
    if not task.delegated:
        task.owner = by or task.assignee
    task.status, task.assignee, task.delegated, task.claimed_at = "pending", to, True, None


def resolve(task: TaskState, at: int) -> None:
    owner, task.owner, task.delegated = task.owner, None, False
    if owner:
        claim(task, owner, at)
    else:
        unclaim(task)


def hand_over(task: TaskState, leaver: str, successor: str) -> None:
    """The successor takes the leaver's place in every role."""
    task.assignee, task.owner, task.nominee = (
        successor if user == leaver else user for user in (task.assignee, task.owner, task.nominee)
    )
    task.candidate_users = tuple({successor if user == leaver else user: None for user in task.candidate_users})


def end(task: TaskState, status: Status, outcome: str | None, user: str | None, at: int) -> None:
    task.status, task.outcome, task.ended_by, task.ended_at = status, outcome, user, at
    if task.sla:
        task.sla = obligations.ended(task.sla, status == "completed", at)
