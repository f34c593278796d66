"""Escalations, which need no catcher, and may leave their thrower running."""

from bpmnkit.model import Escalation
from bpmnkit.runtime.events.propagation import find_catcher
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import ENDED, Run
from bpmnkit.runtime.state import Execution


class EscalationThrow(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        if isinstance(event := self.element.event, Escalation):
            escalate(run, execution, event.code)
        if execution.phase != ENDED:
            self.complete(run, execution)


def escalate(run: Run, execution: Execution, code: str | None) -> bool:
    """Whether something caught it."""
    found = find_catcher(run, execution, lambda event: isinstance(event, Escalation) and event.code in (None, code))
    if found and isinstance(event := found.catcher.element.event, Escalation):
        found.catch(run, {event.code_variable: code})
    return found is not None
