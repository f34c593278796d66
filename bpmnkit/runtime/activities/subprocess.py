"""Embedded subprocesses, event subprocesses and transactions."""

from bpmnkit.model import Element
from bpmnkit.runtime.events.catching import disarm_event_subprocesses
from bpmnkit.runtime.lifecycle import Graph, Node
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution


class Subprocess(Node):
    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self.is_scope = True

    def execute(self, run: Run, execution: Execution) -> None:
        if execution.data and execution.data.get("taken_over"):
            return  # by a conditional event subprocess, as it began
        if self.element.start_events:
            self.graph.nodes[self.element.start_events[0]].spawn(run, execution)
        else:
            self.complete(run, execution)

    def complete(self, run: Run, execution: Execution) -> None:
        if execution.waits:
            disarm_event_subprocesses(run, execution, f"{self.id} completed")
        super().complete(run, execution)
