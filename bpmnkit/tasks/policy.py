"""The application's say in who may see and do what."""

from collections.abc import Iterable

from bpmnkit.actor import Actor
from bpmnkit.tasks.records import Task
from bpmnkit.tasks.selectors import EVERY_TASK, NO_TASK, Selector


class Policy:
    """Subclass it and pass it to `engine.tasks.set_policy`. As it stands, eligibility alone decides."""

    supervisors: frozenset[str] = frozenset()

    def __init__(self, supervisors: str | Iterable[str] = ()) -> None:
        """`supervisors` are the groups that oversee every task."""
        self.supervisors = frozenset([supervisors] if isinstance(supervisors, str) else supervisors)

    def scope(self, actor: Actor) -> Selector:
        """The tasks that the actor may know of. Neither being the assignee nor supervising reaches past it."""
        return EVERY_TASK

    def supervises(self, actor: Actor) -> Selector:
        """The tasks that the actor sees without being eligible, and may reassign, cancel and change the SLA of."""
        return NO_TASK if self.supervisors.isdisjoint(actor.groups) else EVERY_TASK

    def allows(self, actor: Actor, action: str, task: Task) -> bool:
        """A veto on what would otherwise be allowed. A command's action is `command:` and its name."""
        return True

    def shows(self, actor: Actor, task: Task, variable: str) -> bool:
        """Whether the actor may read a process variable, beyond the task's inputs."""
        return False
