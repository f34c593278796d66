"""Assertions about an instance, in BPMN's words. Elements go by their id or their name."""

from collections.abc import Mapping
from typing import Any, Self

from bpmnkit import Engine
from bpmnkit.records import Instance, Wait
from bpmnkit.workbench.names import Names
from bpmnkit.workbench.routes import find
from bpmnkit.workbench.scenarios.expectations import Standing, is_listening
from bpmnkit.workbench.scenarios.format import ElementId, Expectation


class Family:
    """An instance and those that it has called, as they are now."""

    def __init__(self, engine: Engine, instance: Instance | str) -> None:
        self._engine = engine
        members = [engine.instances.get(instance if isinstance(instance, str) else instance.id)]
        for member in members:
            members += engine.instances.list(parent_id=member.id)
        self.root = members[0]
        self._graphs = {member.id: engine.definitions.graph(member.definition_id) for member in members}
        self.names = Names(dict.fromkeys(self._graphs.values()))
        self.waits = [wait for id in self._graphs for wait in engine.instances.waits(id)]

    def standing(self) -> Standing:
        engine = self._engine
        entered = engine.history.list(instance_id=self.root.id, called=True, type="entered", values=False)
        jobs = [job for id in self._graphs for job in engine.jobs.list(instance_id=id)]
        return Standing(
            status=self.root.status,
            path=[e.element_id for e in entered if e.element_id and e.element_kind not in _NO_ELEMENTS],
            waiting=[wait.element_id for wait in self.waits if self._is_resting(wait)],
            jobs=jobs + [engine.jobs.get(wait.id) for wait in self.waits if wait.kind == "external"],
            variables=engine.instances.variables(self.root.id),
            title=self.names.title,
        )

    def _is_resting(self, wait: Wait) -> bool:
        return wait.kind != "call" and not is_listening(find(self._graphs[wait.instance_id], wait.element_id), wait)


_NO_ELEMENTS = ("process", "multiInstanceBody")


class Assertions:
    """Each looks at the instance anew, and returns `self` so that they can be chained."""

    def __init__(self, engine: Engine, instance: Instance | str) -> None:
        self._engine, self._instance = engine, instance

    def is_active(self) -> Self:
        __tracebackhide__ = True
        return self._meets(status="active")

    def is_completed(self) -> Self:
        __tracebackhide__ = True
        return self._meets(status="completed")

    def is_cancelled(self) -> Self:
        __tracebackhide__ = True
        return self._meets(status="cancelled")

    def is_waiting_at(self, *elements: str) -> Self:
        """At these, and nowhere else."""
        __tracebackhide__ = True
        return self._meets(waiting=elements)

    def has_passed(self, *elements: str) -> Self:
        """In this order, with any others in between."""
        __tracebackhide__ = True
        return self._meets(passed=elements)

    def has_not_passed(self, *elements: str) -> Self:
        __tracebackhide__ = True
        return self._meets(not_passed=elements)

    def has_incidents_at(self, *elements: str) -> Self:
        """At these, and nowhere else."""
        __tracebackhide__ = True
        return self._meets(incidents=elements)

    def has_no_incidents(self) -> Self:
        __tracebackhide__ = True
        return self._meets(incidents=())

    def has_attempts_left(self, element: str, count: int) -> Self:
        __tracebackhide__ = True
        return self._meets(retries={Family(self._engine, self._instance).names.resolve(element): count})

    def has_variables(self, variables: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """These among others. `None` also stands for a variable that is not set."""
        __tracebackhide__ = True
        return self._meets(variables={**(variables or {}), **more})

    def _meets(self, **expected: Any) -> Self:
        __tracebackhide__ = True
        family = Family(self._engine, self._instance)
        for name, value in expected.items():
            if isinstance(value, tuple):
                expected[name] = tuple(ElementId(family.names.resolve(text)) for text in value)
        standing = family.standing()
        if lines := standing.explain(Expectation(**expected)):
            raise AssertionError("\n".join([*lines, *standing.background()]))
        return self
