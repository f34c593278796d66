"""The inclusive gateway, which joins as soon as no other token of its scope can reach it."""

from functools import cached_property

from bpmnkit.runtime.gateways.parallel import ParallelGateway
from bpmnkit.runtime.lifecycle import scope_of
from bpmnkit.runtime.run import ACTIVE, AFTER, Run
from bpmnkit.runtime.state import Execution, Instance


class InclusiveGateway(ParallelGateway):
    def execute(self, run: Run, execution: Execution) -> None:
        run.joining[execution.instance.id] = execution.instance
        if self.is_ready(execution):
            self.join(run, execution, self.arrived(execution))

    def is_ready(self, execution: Execution) -> bool:
        arrived = set(self.arrived(execution))
        if len(arrived) >= len(self.element.incoming):
            return True
        others = (token for token in scope_of(execution).children.values() if token not in arrived)
        return not any(self._position(token) in self.upstream for token in others)

    def _position(self, token: Execution) -> str:
        return self.graph.node(token).route_of(token).target.id if token.phase == AFTER else token.element.id

    @cached_property
    def upstream(self) -> set[str]:
        """This gateway, and the elements from which a token can get here."""
        found, pending = {self.id}, [self.id]
        while pending:
            for source in self.graph.sources.get(pending.pop(), ()):
                if source not in found:
                    found.add(source)
                    pending.append(source)
        return found


def look_again(run: Run, instance: Instance) -> None:
    """Schedule the joins that no longer have anything to wait for, since a token has gone another way or ended."""
    graph = run.graph(instance.definition)
    waiting = {(token.parent, token.element): token for token in instance.root.walk() if token.phase == ACTIVE}
    for token in waiting.values():
        if isinstance(node := graph.node(token), InclusiveGateway) and node.is_ready(token):
            run.agenda.append((node.execute, token))
