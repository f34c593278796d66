"""Moving data: input and output mappings, and what `camunda:in` and `camunda:out` pass between instances."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any

from bpmnkit.expressions import ExpressionError
from bpmnkit.model import MISSING, Parameter, Transfer
from bpmnkit.runtime.environment import Surroundings, local_scope
from bpmnkit.runtime.run import Run
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import assign, checked, write
from bpmnkit.values import Stored


def map_inputs(run: Run, execution: Execution, inputs: Iterable[Parameter]) -> None:
    around = Surroundings(run, execution)
    for parameter in inputs:
        if (value := around.pass_on(parameter.value)) is not MISSING:
            assign(run, execution, parameter.name, value, local=True)


def map_outputs(run: Run, execution: Execution, outputs: Iterable[Parameter], own: Container[str] = ()) -> None:
    """The outputs go to the enclosing scope, except for its `own`, which a multi-instance collects from its child."""
    around = Surroundings(run, execution)
    for parameter in outputs:
        if (value := around.pass_on(parameter.value)) is not MISSING:
            assign(run, execution if parameter.name in own else execution.parent or execution, parameter.name, value)


def salvage_outputs(run: Run, execution: Execution, outputs: Iterable[Parameter], own: Container[str]) -> None:
    """An interrupted element maps what it can: a result that it never produced must not block the way out."""
    for parameter in outputs:
        with suppress(ExpressionError):
            map_outputs(run, execution, [parameter], own)


def deliver(run: Run, execution: Execution, result: Mapping[str, Stored]) -> None:
    """Write what an element produced. With `ioMapping` outputs it stays inside, for them to choose from."""
    element = execution.element
    private = element.outputs_only and bool(element.outputs)
    if private:
        execution.data = {**(execution.data or {}), "result": list(result)}
    write(run, execution, result, private)


class _OnlyLocal(Surroundings):
    def get(self, name: str, local: bool = False) -> Any:
        return super().get(name, local=True)


def transferred(run: Run, source: Execution, transfers: Iterable[Transfer]) -> dict[str, Stored]:
    """What the transfers pass on. A large value is not read for this, as its whole family shares its row."""
    passed: dict[str, Any] = {}
    for transfer in transfers:
        visible = local_scope(run, source).variables if transfer.local else source.visible()
        if transfer.target is None:
            passed |= visible
        elif transfer.value is not None:
            around = (_OnlyLocal if transfer.local else Surroundings)(run, source)
            passed[transfer.target] = around.pass_on(transfer.value)
        else:
            passed[transfer.target] = visible.get(transfer.variable or "")
    return checked(passed, run.step.settings.limits)
