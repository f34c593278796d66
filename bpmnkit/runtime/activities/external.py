"""External tasks: work that waits under a topic until a worker reports on it."""

from bpmnkit.expressions import to_text
from bpmnkit.model import MISSING, External
from bpmnkit.runtime.environment import Surroundings, evaluate
from bpmnkit.runtime.events.errors import modelled, throw
from bpmnkit.runtime.jobs import priority_of
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Execution, Wait


class ExternalTask(Node):
    def execute(self, run: Run, execution: Execution) -> None:
        if isinstance(external := self.element.implementation, External):
            if not (topic := to_text(evaluate(run, execution, external.topic))):
                raise failure(execution, f"the topic {external.topic.text} is empty")
            wait = Wait(run.step.new_id(), "external", self.id, topic, exclusive=False)
            if priority := external.priority or self.graph.process.external_priority:
                wait.priority = priority_of(run, execution, priority)
            run.step.open(execution, wait)

    def occur(self, run: Run, holder: Execution, wait: Wait) -> None:
        if not throws_error(run, holder, wait):
            super().occur(run, holder, wait)


def throws_error(
    run: Run, execution: Execution, wait: Wait, message: str | None = None, details: str | None = None
) -> bool:
    """Throw the first `camunda:errorEventDefinition` whose condition holds for a worker's report."""
    external = execution.element.implementation
    if not isinstance(external, External) or not external.errors:
        return False
    report = _Report(run, execution)
    report.external_task = {
        "id": wait.id,
        "topicName": wait.name,
        "activityId": wait.element,
        "priority": wait.priority,
        "errorMessage": message,
        "errorDetails": details,
    }
    for rule in external.errors:
        if rule.condition(report) is True:
            run.step.close(execution, wait)
            throw(run, execution, modelled(report, rule.error))
            return True
    return False


class _Report(Surroundings):
    """Adds `externalTask` to what an expression can read, unless the application has given that name a meaning."""

    external_task: object = MISSING

    def get(self, name: str, local: bool = False) -> object:
        if name == "externalTask" and self.exposed(name) is MISSING:
            return self.external_task
        return super().get(name, local)
