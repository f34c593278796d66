"""Call activities. The called process is an instance of its own, in its caller's family."""

from typing import Any

from bpmnkit.expressions import to_int, to_text
from bpmnkit.model import Call, Element, Handler
from bpmnkit.runtime.activities.process import launch
from bpmnkit.runtime.environment import Surroundings, evaluate
from bpmnkit.runtime.handlers import as_variables, run_handler
from bpmnkit.runtime.lifecycle import Graph, Node
from bpmnkit.runtime.mappings import transferred
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import Definition, Execution, Wait
from bpmnkit.runtime.variables import checked, write
from bpmnkit.values import Stored


class CallActivity(Node):
    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self.is_scope = True

    def execute(self, run: Run, execution: Execution) -> None:
        if (call := self.element.call) is None:
            raise failure(execution, "it names no process to call")
        step, parent = run.step, execution.instance
        depth = parent.caller[2] + 1 if parent.caller else 1
        if depth > (limit := step.settings.limits.call_depth):
            raise failure(execution, f"calls are nested over {limit} deep (call_depth): an endless recursion?")
        variables = transferred(run, execution, call.inputs)
        if call.mapper:
            variables |= _mapped(run, execution, call.mapper, "input")
        key = evaluate(run, execution, call.business_key) if call.business_key else None
        called = step.create(_definition(run, execution, call), None if key is None else to_text(key))
        wait = Wait(step.new_id(), "call", self.id, called.id)
        called.root_id, called.parent_id, called.caller = parent.root_id, parent.id, (execution.segment, wait.id, depth)
        step.open(execution, wait)
        launch(run, called, variables)

    def occur(self, run: Run, holder: Execution, wait: Wait) -> None:
        if holder.instance.suspended:
            raise failure(holder, f"the calling instance {holder.instance.id} is suspended")
        return_variables(run, run.step.instance(wait.name or "").root, holder)
        super().occur(run, holder, wait)

    def dependents(self, run: Run, execution: Execution) -> list[Execution]:
        called = [run.step.instance(wait.name or "") for wait in execution.waits if wait.kind == "call"]
        return [instance.root for instance in called if instance.status == "active"]


def _definition(run: Run, execution: Execution, call: Call) -> Definition:
    which: dict[str, Any] = {}
    if call.binding == "deployment":
        which["deployment_id"] = execution.instance.definition.deployment_id
    elif call.binding == "version" and call.version:
        which["version"] = to_int(evaluate(run, execution, call.version))
    elif call.binding == "versionTag" and call.version:
        which["tag"] = to_text(evaluate(run, execution, call.version))
    return run.step.find_definition(to_text(evaluate(run, execution, call.process)), **which)


def return_variables(run: Run, called: Execution, caller: Execution) -> None:
    """Pass out of a called process what its call activity asks for: at its end, or with an error or escalation."""
    if (call := caller.element.call) is None:
        return
    for transfer in call.outputs:
        write(run, caller, transferred(run, called, [transfer]), transfer.local)
    if call.mapper:
        write(run, caller, _mapped(run, called, call.mapper, "output"))


def _mapped(run: Run, source: Execution, mapper: Handler, event: str) -> dict[str, Stored]:
    """A variable mapping handler reads one side's variables, and returns those for the other."""
    result = run_handler(run, source, mapper, Surroundings(run, source, event))
    return checked(as_variables(result), run.step.settings.limits)
