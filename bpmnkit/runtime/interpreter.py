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
        graph: Graph = cache.get("graph") or cache.setdefault("graph", plan(definition))
        return graph

    def notify(self) -> None:
        conditions.notify(self)

    def attempt(self, operation: Operation, execution: Execution) -> None:
        """Where the agenda is not being worked off yet, what follows from the operation runs at once, as in Camunda."""
        try:
            operation(self, execution)
        except Exception as error:
            self._recover(execution, error)
        if not self.draining:
            self._drain()

    def perform(self, operation: Operation, execution: Execution) -> None:
        self.attempt(operation, execution)
        if self.changes or self.joining:
            self.settle()

    def settle(self) -> None:
        """Let conditional events and inclusive joins react to all that has happened."""
        while self.changes or self.joining:
            if self.changes:
                self.notify()
            else:
                look_again(self, self.joining.popitem()[1])
                self._drain()

    def _drain(self) -> None:
        agenda, self.draining = self.agenda, True
        while agenda:
            operation, execution = agenda.pop()
            if execution.phase != ENDED:
                try:
                    operation(self, execution)
                except Exception as error:
                    self._recover(execution, error)
        self.draining = False

    def _recover(self, execution: Execution, error: Exception) -> None:
        """Only what code threw can be caught by an error event. Anything else fails the step."""
        if isinstance(error, Thrown):
            thrown = error.error
            self.attempt(lambda run, origin: throw(run, origin, thrown), error.execution)
        else:
            raise error if isinstance(error, ExecutionError | StoreError) else failure(execution, error)
