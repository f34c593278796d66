"""User tasks: work offered to people, with its listeners."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from bpmnkit.expressions import to_int, to_text
from bpmnkit.expressions.schedules import to_datetime
from bpmnkit.model import MISSING, Element, Expression, TaskData, UserTask
from bpmnkit.runtime.environment import Surroundings, evaluate
from bpmnkit.runtime.events.timers import repeat, timer_wait
from bpmnkit.runtime.handlers import listening, tell
from bpmnkit.runtime.lifecycle import Graph, Node, scope_of
from bpmnkit.runtime.mappings import deliver
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution, Wait
from bpmnkit.runtime.step import NewTask
from bpmnkit.runtime.variables import retain, write
from bpmnkit.values import Stored, pack

log = logging.getLogger("bpmnkit.tasks")


class UserTaskNode(Node):
    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self.spec = spec = element.user_task or UserTask()
        self.restricted = bool(spec.assignee or spec.candidate_users or spec.candidate_groups)
        self.timeouts = {listener.id or str(n): listener for n, listener in enumerate(spec.listeners) if listener.timer}

    def execute(self, run: Run, execution: Execution) -> None:
        wait = Wait(run.step.new_id(), "task", self.id)
        task = self.offer(run, execution, wait)
        run.step.open(execution, wait, task)
        if not self.spec.listeners:
            return
        for name, listener in self.timeouts.items():
            if listener.timer and (timeout := timer_wait(run, execution, listener.timer, self.job)):
                timeout.name = name
                run.step.open(execution, timeout)
        self.announce(run, execution, wait, "create")
        if task.data.assignee:
            self.announce(run, execution, wait, "assignment")

    def offer(self, run: Run, execution: Execution, wait: Wait) -> NewTask:
        return NewTask(self._describe(run, execution, wait.id), self._snapshot(run, execution), self.restricted)

    def _describe(self, run: Run, execution: Execution, id: str) -> TaskData:
        spec, form = self.spec, self.element.form
        task = TaskData(id=id, element_id=self.id)
        task.name = _text(run, execution, spec.name) if spec.name else self.element.name
        task.description = _text(run, execution, spec.description)
        task.assignee = _as_text(_candidate(run, execution, spec.assignee)) if spec.assignee else None
        task.candidate_users = _names(run, execution, spec.candidate_users)
        task.candidate_groups = _names(run, execution, spec.candidate_groups)
        task.due_at = _moment(run, execution, spec.due)
        task.follow_up_at = _moment(run, execution, spec.follow_up)
        if spec.priority and (priority := evaluate(run, execution, spec.priority)) is not None:
            task.priority = to_int(priority)
        task.form_key = _text(run, execution, form.key) if form else None
        task.attributes = {parameter.name: evaluate(run, execution, parameter.value) for parameter in spec.attributes}
        return task

    def _snapshot(self, run: Run, execution: Execution) -> dict[str, Stored]:
        values = {parameter.name: execution.variables.get(parameter.name, MISSING) for parameter in self.inputs}
        values |= {data.name: Surroundings(run, execution).pass_on(data.value) for data in self.spec.data_inputs}
        limits, instance = run.step.settings.limits, execution.instance
        return {name: retain(instance, pack(name, v, limits)) for name, v in values.items() if v is not MISSING}

    def announce(self, run: Run, execution: Execution, wait: Wait, event: str) -> None:
        listeners = [listener for listener in listening(self.spec.listeners, event) if not listener.timer]
        if listeners:
            tell(run, execution, listeners, event, run.step.task(wait.id))

    def accept(self, run: Run, execution: Execution, submitted: Mapping[str, Stored]) -> None:
        """Write what a person submitted, as far as the task declares it."""
        declared = self.spec.data_outputs
        if declared is not None and not (self.element.outputs_only and self.outputs):
            submitted = {declared[name]: value for name, value in submitted.items() if name in declared}
        deliver(run, execution, submitted)
        if not self.outputs:  # then nothing else would carry out a value that has landed on an input of its name
            inputs = {parameter.name for parameter in self.inputs}
            write(run, scope_of(execution), {name: value for name, value in submitted.items() if name in inputs})

    def occur(self, run: Run, holder: Execution, wait: Wait) -> None:
        if wait.kind == "task":
            self.announce(run, holder, wait, "complete")
            super().occur(run, holder, wait)
            return
        repeat(run, holder, wait, self.job)
        for task in _tasks(holder):
            tell(run, holder, [self.timeouts[wait.name or ""]], "timeout", run.step.task(task.id))

    def withdraw(self, run: Run, execution: Execution, cause: str) -> None:
        for wait in _tasks(execution):
            self.announce(run, execution, wait, "delete")
            run.step.close(execution, wait, cause)


def _tasks(execution: Execution) -> list[Wait]:
    return [wait for wait in execution.waits if wait.kind == "task"]


def _text(run: Run, execution: Execution, expression: Expression | None) -> str | None:
    return _as_text(evaluate(run, execution, expression)) if expression else None


def _as_text(value: Any) -> str | None:
    return None if value is None or value is MISSING else to_text(value).strip() or None


def _candidate(run: Run, execution: Execution, expression: Expression) -> Any:
    value = evaluate(run, execution, expression)
    # In JUEL, null says "nobody yet". In a template, it is also what a path that leads nowhere gives.
    if value is MISSING or (value is None and "{{" in expression.text):
        where = (execution.element.id, execution.instance.id)
        log.warning("task %s of instance %s: the candidate %s is undefined and was left out", *where, expression.text)
    return value


def _moment(run: Run, execution: Execution, expression: Expression | None) -> datetime | None:
    value = evaluate(run, execution, expression) if expression else None
    return None if value in (None, MISSING, "") else to_datetime(value, run.step.now)


def _names(run: Run, execution: Execution, expressions: Iterable[Expression]) -> list[str]:
    """Each expression may give a name, a comma-separated string, a list, or nothing."""
    names: list[Any] = []
    for expression in expressions:
        value = _candidate(run, execution, expression)
        names += value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    return list(dict.fromkeys(filter(None, map(_as_text, names))))
