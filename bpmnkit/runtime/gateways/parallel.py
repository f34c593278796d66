"""The parallel gateway. As in Camunda, it counts tokens, whichever flows they came by, and ignores conditions."""

from bpmnkit.runtime.handlers import tell
from bpmnkit.runtime.lifecycle import Node, scope_of
from bpmnkit.runtime.run import ACTIVE, ENDING, Run
from bpmnkit.runtime.state import Execution


class ParallelGateway(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        arrived = self.arrived(execution)
        if len(arrived) >= len(self.element.incoming):
            self.join(run, execution, arrived)

    def arrived(self, execution: Execution) -> list[Execution]:
        if len(self.element.incoming) < 2:  # a plain fork need not look through what it has forked before
            return [execution]
        tokens = scope_of(execution).children.values()
        return [token for token in tokens if token.element is self.element and token.phase == ACTIVE]

    def join(self, run: Run, survivor: Execution, arrived: list[Execution]) -> None:
        for token in arrived:
            if token is not survivor:
                token.phase = ENDING
                tell(run, token, self.end_listeners, "end")
                self.retire(run, token)
        self.complete(run, survivor)
