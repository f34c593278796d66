"""Working off the agenda until every token rests."""

from bpmnkit.errors import ExecutionError, StoreError
from bpmnkit.runtime.events import conditions
from bpmnkit.runtime.events.errors import throw
from bpmnkit.runtime.gateways.inclusive import look_again
from bpmnkit.runtime.lifecycle import Graph
from bpmnkit.runtime.plan import plan
from bpmnkit.runtime.run import ENDED, Operation, Run, Thrown, failure
from bpmnkit.runtime.state import Definition, Execution


class Interpreter(Run):
    __slots__ = ()

    def graph(self, definition: Definition) -> Graph:
        cache = definition.__dict__
        return cache.get("graph") or cache.setdefault("graph", plan(definition))  # type: ignore[no-any-return]

    def notify(self) -> None:
        conditions.notify(self)

    def attempt(self, operation: Operation, execution: Execution) -> None:
        try:
            operation(self, execution)
        except Exception as error:
            self._recover(execution, error)

    def perform(self, operation: Operation, execution: Execution) -> None:
        """Do this, and all that follows from it."""
        self.attempt(operation, execution)
        self.settle()

    def drain(self) -> None:
        agenda = self.agenda
        while agenda:
            operation, execution = agenda.pop()
            if execution.phase != ENDED:
                try:
                    operation(self, execution)
                except Exception as error:
                    self._recover(execution, error)

    def settle(self) -> None:
        self.drain()
        while self.changes or self.joining:
            if self.changes:
                self.notify()
            else:
                look_again(self, self.joining.popitem()[1])
            self.drain()

    def _recover(self, execution: Execution, error: Exception) -> None:
        """Only what code threw can be caught by an error event. Anything else fails the step."""
        if isinstance(error, Thrown):
            thrown = error.error
            self.attempt(lambda run, origin: throw(run, origin, thrown), error.execution)
        else:
            raise error if isinstance(error, ExecutionError | StoreError) else failure(execution, error)
