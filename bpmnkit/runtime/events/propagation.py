"""How errors and escalations find their catcher: outwards through scopes, and on through calling instances."""

from collections.abc import Callable
from typing import Any, NamedTuple

from bpmnkit.model import EventDefinition
from bpmnkit.runtime.activities.call import return_variables
from bpmnkit.runtime.activities.process import caller_of
from bpmnkit.runtime.events.catching import Catcher
from bpmnkit.runtime.run import ACTIVE, ENDING, Run
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.variables import assign


class Found(NamedTuple):
    catcher: Catcher
    holder: Execution
    crossed: list[tuple[Execution, Execution]]  # each called process on the way, with its call activity

    def catch(self, run: Run, variables: dict[str | None, Any]) -> None:
        for root, caller in self.crossed:
            return_variables(run, root, caller)
        for name, value in variables.items():
            if name:
                assign(run, self.holder, name, value)
        self.catcher.catch(run, self.holder)


def find_catcher(run: Run, origin: Execution, matches: Callable[[EventDefinition | None], bool]) -> Found | None:
    crossed: list[tuple[Execution, Execution]] = []
    holder: Execution | None = origin
    inner = None
    while holder is not None:
        if holder.phase in (ACTIVE, ENDING):
            for event in run.node(holder).events:
                # An event subprocess does not catch what it throws itself.
                if (
                    isinstance(event, Catcher)
                    and matches(event.element.event)
                    and (not inner or event.element.parent != inner)
                ):
                    return Found(event, holder, crossed)
        inner = holder.element.id if holder.parent and holder.parent.element is not holder.element else None
        if holder.parent is None and (caller := caller_of(run, holder.instance)):
            crossed.append((holder, caller[0]))
            holder = caller[0]
        else:
            holder = holder.parent
    return None
