"""Activities that repeat. The body carries the flows, boundary events and async flags; each child does the work."""

from typing import Any

from bpmnkit.expressions import to_int
from bpmnkit.model import MISSING, Element, MultiInstance, StandardLoop
from bpmnkit.runtime.environment import evaluate, holds
from bpmnkit.runtime.lifecycle import Graph, Node, interrupt_children, scope_of
from bpmnkit.runtime.pile import drain, freeze, pile_of, pop, push, thaw
from bpmnkit.runtime.run import Run, failure
from bpmnkit.runtime.state import MANY_CHILDREN, Execution
from bpmnkit.runtime.variables import assign, write
from bpmnkit.values import pack

_COUNTERS = ("nrOfInstances", "nrOfCompletedInstances", "nrOfActiveInstances")


class Body(Node):
    label = ("body",)

    def __init__(self, graph: Graph, element: Element) -> None:
        super().__init__(graph, element)
        self.is_scope = True
        self.inputs = self.outputs = self.start_listeners = self.end_listeners = ()


class StandardLoopBody(Body):
    def __init__(self, graph: Graph, element: Element, loop: StandardLoop) -> None:
        super().__init__(graph, element)
        self.loop = loop

    def execute(self, run: Run, execution: Execution) -> None:
        self._round(run, execution, execution, 0)

    def child_ended(self, run: Run, execution: Execution, child: Execution) -> None:
        child.variables.pop("loopCounter", None)
        self._round(run, execution, child, execution.data["started"])

    def _round(self, run: Run, body: Execution, seen_from: Execution, done: int) -> None:
        body.data = {**(body.data or {}), "started": done + 1}
        write(run, body, {"loopCounter": done}, local=True)
        if self._goes_on(run, seen_from, done):
            self.graph.inner[self.id].spawn(run, body).variables["loopCounter"] = done  # for its compensation
        else:
            self.complete(run, body)

    def _goes_on(self, run: Run, execution: Execution, done: int) -> bool:
        loop = self.loop
        if loop.maximum is not None and done >= loop.maximum:
            return False
        if not done and not loop.test_before:
            return True
        return holds(run, execution, loop.condition) if loop.condition else loop.maximum is not None


class MultiInstanceBody(Body):
    """Its data holds what its counters do not: how many have `started`, the `items` left, and the `results`."""

    def __init__(self, graph: Graph, element: Element, loop: MultiInstance) -> None:
        super().__init__(graph, element)
        self.loop = loop
        self.result_names = [name for name in loop.results if name not in _COUNTERS]

    def execute(self, run: Run, execution: Execution) -> None:
        items = self._items(run, execution)
        total = self._total(run, execution, items)
        width = min(total, self._width(run, execution) or total)
        execution.data = {"started": 0, "apart": width > MANY_CHILDREN, "results": pile_of(execution.instance)}
        if not total:
            self._finish(run, execution)
            return
        self._count(run, execution, total, 0, width)
        self._queue(execution, items and items[width:total])
        with run.in_order():
            for index in range(width):
                self._start_child(run, execution, items[index] if items else MISSING)

    def _items(self, run: Run, body: Execution) -> list[Any] | None:
        if (collection := self.loop.collection) is None:
            return None
        value = evaluate(run, body, collection)
        if not isinstance(value, list | tuple | set):
            raise failure(body, f"the collection {collection.text} is {value!r:.60}, not a list")
        return [pack(collection.text, item, run.step.settings.limits) for item in value]

    def _total(self, run: Run, body: Execution, items: list[Any] | None) -> int:
        cardinality, limit = self.loop.cardinality, run.step.settings.limits.multi_instance_children
        total = to_int(evaluate(run, body, cardinality)) if cardinality else len(items or ())
        if not 0 <= total <= limit:
            raise failure(body, f"it cannot have {total:,} children; the limit is {limit:,} (multi_instance_children)")
        if items is not None and total > len(items):
            raise failure(body, f"the cardinality is {total}, but the collection has only {len(items)} items")
        return total

    def _width(self, run: Run, body: Execution) -> int | None:
        if self.loop.sequential or self.loop.max_active is None:
            return 1 if self.loop.sequential else None
        if (width := to_int(evaluate(run, body, self.loop.max_active))) < 1:
            raise failure(body, f"maxActive is {width}, but must be at least 1")
        return width

    def _queue(self, body: Execution, items: list[Any] | None) -> None:
        if items:
            body.data["items"] = pile_of(body.instance, (freeze(body.instance, item) for item in reversed(items)))

    def _count(self, run: Run, body: Execution, total: int, completed: int, active: int) -> None:
        counters = zip(_COUNTERS, (total, completed, active), strict=True)
        write(run, body, {name: n for name, n in counters if body.variables.get(name) != n}, local=True)

    def _start_child(self, run: Run, body: Execution, item: Any) -> None:
        child = self.graph.inner[self.id].spawn(run, body, body.data["apart"])
        own = self._own_results(run, body) if self.result_names else {}
        if self.loop.element_variable and item is not MISSING:
            own[self.loop.element_variable] = item
        write(run, child, {**own, "loopCounter": body.data["started"]}, local=True)
        body.data["started"] += 1

    def _own_results(self, run: Run, body: Execution) -> dict[str, Any]:
        """A child has its own copy of what the output element reads, or siblings would overwrite each other's."""
        outer, exposed = {name: body.lookup(name) for name in self.result_names}, run.step.settings.registry.exposed
        unset = {name: None for name in outer if name not in exposed}
        return unset | {name: value for name, value in outer.items() if value is not MISSING}

    def child_ended(self, run: Run, execution: Execution, child: Execution) -> None:
        self._collect(run, execution, child)
        total, completed, active = (to_int(execution.lookup(name)) for name in _COUNTERS)
        more = execution.data["started"] < total
        self._count(run, execution, total, completed + 1, active if self.loop.sequential else active - 1)
        if self._is_complete(run, child, not more and active <= 1):
            interrupt_children(run, execution, f"completion condition of {self.id}")
            self._finish(run, execution)
        elif more:
            self._count(run, execution, total, completed + 1, active)
            self._start_child(run, execution, self._next_item(run, execution))

    def recount(self, run: Run, execution: Execution) -> None:
        write(run, execution, {"nrOfActiveInstances": len(execution.children)}, local=True)

    def _is_complete(self, run: Run, child: Execution, last: bool) -> bool:
        if self.loop.completion is None or (last and self.loop.sequential):
            return last
        return holds(run, child, self.loop.completion) or last

    def _next_item(self, run: Run, body: Execution) -> Any:
        if body.data.get("items", [None]) == [None]:
            return MISSING
        return thaw(body.instance, pop(run.step, body.instance, body.data["items"]))

    def _collect(self, run: Run, body: Execution, child: Execution) -> None:
        if self.loop.output_collection and self.loop.output_element:
            value = evaluate(run, child, self.loop.output_element)
            frozen = freeze(body.instance, pack(self.loop.output_collection, value, run.step.settings.limits))
            push(body.instance, body.data["results"], [child.id, frozen])

    def _finish(self, run: Run, body: Execution) -> None:
        if name := self.loop.output_collection:
            # Children's ids rise in input order.
            results = sorted(drain(run.step, body.instance, body.data["results"]), key=lambda result: result[0])
            values = [run.step.shared(body.instance, thaw(body.instance, frozen)) for _, frozen in results]
            assign(run, scope_of(body), name, values)
        self.complete(run, body)
