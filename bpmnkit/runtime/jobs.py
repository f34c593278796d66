"""The waits that become jobs: their priority and their attempts."""

from typing import NamedTuple

from bpmnkit.expressions import ExpressionError, to_int, to_text
from bpmnkit.expressions.schedules import RetryPlan, parse_retry_cycle
from bpmnkit.model import Element, Expression, MultiInstance
from bpmnkit.runtime.environment import evaluate
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution, Wait


class JobSettings(NamedTuple):
    element: str
    exclusive: bool
    priority: Expression | None
    retry_cycle: Expression | None

    @classmethod
    def of(cls, element: Element, root: Element, child: bool) -> "JobSettings":
        """A multi-instance's children have settings of their own."""
        priority = root.priority if isinstance(element.loop, MultiInstance) else element.priority or root.priority
        if child and isinstance(loop := element.loop, MultiInstance):
            return cls(element.id, loop.exclusive, loop.priority or priority, loop.retry_cycle)
        return cls(element.id, element.exclusive, priority, element.retry_cycle)

    def wait(self, run: Run, execution: Execution, kind: str) -> Wait:
        wait = Wait(run.step.new_id(), kind, self.element, exclusive=self.exclusive)
        if self.priority:
            wait.priority = priority_of(run, execution, self.priority)
        if self.retry_cycle and (plan := self.retry_plan(run, execution)):
            wait.retries = plan.attempts
        return wait

    def retry_plan(self, run: Run, execution: Execution) -> RetryPlan | None:
        """None leaves the default, also for a computed cycle that has no usable value: the job must still retry."""
        try:
            text = to_text(evaluate(run, execution, self.retry_cycle)) if self.retry_cycle else ""
            return parse_retry_cycle(text) if text.strip() else None
        except (ExpressionError, ValueError):
            return None


def priority_of(run: Run, execution: Execution, expression: Expression) -> int:
    priority = to_int(evaluate(run, execution, expression))
    if not -(2**63) <= priority < 2**63:
        raise ExpressionError(f"the priority {priority} does not fit in 64 bits")
    return priority
