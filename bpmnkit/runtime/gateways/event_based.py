"""The event-based gateway: it waits for all the events that follow it, and the first to occur wins."""

from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution


class EventGateway(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        """Its `events` were armed as it began, like an activity's boundary events."""
