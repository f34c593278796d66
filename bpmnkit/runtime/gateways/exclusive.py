"""The exclusive gateway: the first flow, in document order, whose condition holds."""

from collections.abc import Sequence

from bpmnkit.runtime.lifecycle import Node, Route
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution


class ExclusiveGateway(Node):
    def choose(self, run: Run, execution: Execution) -> Sequence[Route]:
        for route in self.routes:
            if self.is_open(run, execution, route):
                return (route,)
        return self.default(execution)
