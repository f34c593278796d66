"""What every part of the interpreter is handed: the step, and the agenda of what is left to do in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from bpmnkit.errors import BpmnError, BpmnkitError, ExecutionError
from bpmnkit.runtime.state import Definition, Execution, Instance
from bpmnkit.runtime.step import Step

if TYPE_CHECKING:
    from bpmnkit.runtime.lifecycle import Graph, Node

# An execution's phases, in the order of its life.
BEFORE = "before"  # on its way into the element
ACTIVE = ""
ENDING = "ending"  # its end listeners have begun, but its boundary events and variables are still there
AFTER = "after"  # on its way out, along the flow that its data names
ENDED = "ended"
COMPENSATING = "compensating"  # a completed scope, brought back while its work is undone

Operation = Callable[["Run", Execution], None]


class Change(NamedTuple):
    """What happened to a variable, for conditional events."""

    scope: Execution
    name: str
    kind: str  # create, update or delete


class Thrown(Exception):
    """Unwinds the current operation, so that an error event can catch what some code raised."""

    def __init__(self, execution: Execution, error: Exception) -> None:
        self.execution = execution
        self.error = error


class Run(ABC):
    """The agenda is a stack, so a token runs until it rests before the one that was scheduled earlier moves."""

    __slots__ = ("agenda", "budget", "changes", "draining", "joining", "step")

    def __init__(self, step: Step) -> None:
        self.step = step
        self.agenda: list[tuple[Operation, Execution]] = []
        self.draining = False
        self.budget = step.settings.limits.elements_per_step
        self.changes: list[Change] = []
        self.joining: dict[str, Instance] = {}  # those whose inclusive joins must look again

    def node(self, execution: Execution) -> "Node":
        instance = execution.instance
        graph = self.graph(instance.definition)
        if graph.has_inclusive_joins:
            self.joining[instance.id] = instance
        return graph.node(execution)

    @contextmanager
    def in_order(self) -> Iterator[None]:
        """What is scheduled inside runs oldest first."""
        earlier = len(self.agenda)
        yield
        self.agenda[earlier:] = reversed(self.agenda[earlier:])

    @abstractmethod
    def graph(self, definition: Definition) -> "Graph": ...

    @abstractmethod
    def attempt(self, operation: Operation, execution: Execution) -> None:
        """Do this now, on behalf of another execution, whose errors must not unwind the current one."""

    @abstractmethod
    def notify(self) -> None:
        """Show `changes` to the conditional events."""


def failure(execution: Execution, error: Exception | str) -> ExecutionError:
    """The error that fails the step, naming where."""
    id = execution.element.id
    if isinstance(error, BpmnError):
        text = f"no error event catches the BPMN error {error}"
    else:
        text = str(error) if isinstance(error, str | BpmnkitError) else f"{type(error).__name__}: {error}"
    failed = ExecutionError(f"{id}: {text}", element_id=id, instance_id=execution.instance.id)
    if not isinstance(error, str):
        failed.__cause__ = error
    return failed
