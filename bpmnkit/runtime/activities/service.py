"""Elements that run code: service, send, script and business rule tasks, and message throw events."""

from typing import Any

from bpmnkit.errors import ExecutionError
from bpmnkit.model import Connector, Element, Evaluation, Handler
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.environment import Surroundings
from bpmnkit.runtime.handlers import as_variables, find, invoke, needs_handler, run_expression, run_handler
from bpmnkit.runtime.lifecycle import Graph, Node, remove
from bpmnkit.runtime.mappings import deliver, map_inputs, map_outputs
from bpmnkit.runtime.run import Run, Thrown
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import checked, write


class HandlerTask(Node):
    def __init__(self, graph: Graph, element: Element, child: bool = False) -> None:
        super().__init__(graph, element, child)
        self.handler = element.implementation if isinstance(element.implementation, Handler) else Handler()
        self.names = (*self.handler.names, element.id)
        self.computed = bool(self.handler.selector or self.handler.fields)

    def execute(self, run: Run, execution: Execution) -> None:
        if self.computed:
            result = run_handler(run, execution, self.handler, Surroundings(run, execution), self.id)
        else:
            name, function = find(run, execution, self.names)
            result = invoke(run, function, Context(run.step, execution, self.id, name))
        if result is not None or self.element.result_variable:
            keep_result(run, execution, result)
        self.complete(run, execution)


def keep_result(run: Run, execution: Execution, result: Any) -> None:
    if name := execution.element.result_variable:
        result = {name: result}
    elif type(result) is not dict:
        result = as_variables(result)
    deliver(run, execution, checked(result, run.step.settings.limits))


class EvaluationTask(HandlerTask):
    def execute(self, run: Run, execution: Execution) -> None:
        evaluation, keep = self.element.implementation, bool(self.element.result_variable)
        if not isinstance(evaluation, Evaluation) or needs_handler(run, evaluation):
            super().execute(run, execution)
            return
        result = run_expression(execution, evaluation.expression, Surroundings(run, execution), keep)
        if keep:
            keep_result(run, execution, result)
        self.complete(run, execution)


class ConnectorTask(Node):
    """The handler reads the connector's inputs as variables, and its outputs read what the handler returned."""

    def execute(self, run: Run, execution: Execution) -> None:
        if isinstance(connector := self.element.implementation, Connector):
            # The request and the response get a scope of their own, which hides them from the element's mappings.
            exchange = execution.spawn(self.element)
            try:
                self._call(run, exchange, connector)
            except ExecutionError:
                raise
            except Exception as error:
                raise Thrown(execution, error.error if isinstance(error, Thrown) else error) from None
            finally:
                remove(exchange)
        self.complete(run, execution)

    def _call(self, run: Run, exchange: Execution, connector: Connector) -> None:
        map_inputs(run, exchange, connector.inputs)
        name, function = find(run, exchange, (connector.name, self.id))
        result = invoke(run, function, Context(run.step, exchange, self.id, name))
        write(run, exchange, checked(as_variables(result), run.step.settings.limits), local=True)
        map_outputs(run, exchange, connector.outputs)
