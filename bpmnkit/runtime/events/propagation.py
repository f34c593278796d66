"""How errors and escalations find their catcher: outwards through scopes, and on through calling instances."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from bpmnkit.model import Escalation, EventDefinition
from bpmnkit.runtime.activities.call import return_variables
from bpmnkit.runtime.activities.process import caller_of
from bpmnkit.runtime.events.catching import BoundaryEvent, Catcher
from bpmnkit.runtime.lifecycle import Node
from bpmnkit.runtime.run import ACTIVE, COMPENSATING, ENDING, Run
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import assign


class Found(NamedTuple):
    catcher: Catcher
    holder: Execution

    def catch(self, run: Run, variables: dict[str | None, Any]) -> None:
        for name, value in variables.items():
            if name:
                assign(run, self.holder, name, value)
        self.catcher.catch(run, self.holder)


def find_catcher(run: Run, origin: Execution, matches: Callable[[EventDefinition | None], bool]) -> Found | None:
    """Each called process that the search leaves passes its variables out, whether or not anything catches."""
    for holder, inner in _outwards(run, origin):
        for event in _events(run, holder):
            # An event subprocess does not catch what it throws itself.
            own = inner and event.element.parent == inner.element.id
            if isinstance(event, Catcher) and matches(event.element.event) and not own:
                return Found(event, holder)
    return None


def _events(run: Run, holder: Execution) -> Sequence[Node]:
    """A completed scope hears its compensation handlers, but there is nothing left of it to interrupt."""
    node = run.node(holder)
    if holder.phase == COMPENSATING:
        events = (event for event in node.graph.nodes[holder.element.id].events if isinstance(event, BoundaryEvent))
        return [event for event in events if _only_listens(event) and event.scope_around(holder)]
    return node.events if holder.phase in (ACTIVE, ENDING) else ()


def _only_listens(event: Node) -> bool:
    return isinstance(event.element.event, Escalation) and not event.element.interrupting


def _outwards(run: Run, execution: Execution) -> Iterator[tuple[Execution, Execution | None]]:
    """Each enclosing execution, with its child that the way came through."""
    inner: Execution | None = None
    while True:
        yield execution, inner
        if execution.parent:
            execution, inner = execution.parent, execution
        elif found := caller_of(run, execution.instance):
            return_variables(run, execution, found[0])
            execution, inner = found[0], None
        else:
            return
