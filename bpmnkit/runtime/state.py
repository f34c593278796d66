"""What an instance is between steps: a tree of executions, each with its variables and what it waits for."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct

from bpmnkit.expressions.usage import inspect
from bpmnkit.model import MISSING, Conditional, Element, Process
from bpmnkit.values import Packed, Stored

MANY_CHILDREN = 32  # above this, children are spawned apart


class Definition(Struct, frozen=True, eq=False, dict=True):
    """One deployed version of a process."""

    id: str
    version: int
    deployment_id: str
    process: Process

    @cached_property
    def watching_scopes(self) -> dict[str, set[str | None]]:
        """The scopes that have a conditional event somewhere inside, each with the names that can set one off."""
        elements = self.process.elements
        scopes: dict[str, set[str | None]] = {}
        for element in elements.values():
            if isinstance(event := element.event, Conditional):
                names, scope = _watched_names(event, element.interrupting), element.parent
                while scope:
                    scopes.setdefault(scope, set()).update(names)
                    scope = elements.get(scope, self.process.root).parent
        return scopes


def _watched_names(event: Conditional, interrupting: bool) -> set[str | None]:
    """None stands for any. An event that fires once needs no second look until what its condition reads changes."""
    usage = inspect(event.condition)
    if event.variable or event.changes or not interrupting or usage.opaque or usage.volatile:
        return {event.variable}
    return {*usage.reads, *usage.objects}


class Wait(Struct, array_like=True, gc=False):
    """Something that an execution waits for, with all that is needed to write its row.

    Kinds with a job row: async-before, async-after, timer, signal-delivery, external. With a subscription row:
    message, signal, receive. With a task row: task. Any other kind lives in the state alone.
    """

    id: str
    kind: str
    element: str
    name: str | None = None  # a message's or signal's name, a topic, or a called instance's id
    due: int | None = None  # of a job; None is at once
    priority: int = 0
    retries: int = 3
    exclusive: bool = True
    data: str | None = None  # the interpreter's own, such as the rest of a timer's cycle


class Execution:
    """One active element. The root execution is the process."""

    __slots__ = (
        "children", "data", "element", "id", "instance", "parent", "phase", "segment", "variables", "waits",
    )  # fmt: skip

    def __init__(self, instance: "Instance", id: int, element: Element, parent: "Execution | None") -> None:
        self.instance = instance
        self.id = id
        self.element = element
        self.parent = parent
        self.phase = ""
        self.variables: dict[str, Stored] = {}
        self.waits: list[Wait] = []
        self.children: dict[int, Execution] = {}  # those in segments of their own appear once loaded
        self.data: Any = None  # the interpreter's own, as plain JSON
        if parent is None:
            self.segment = ""
        else:
            self.segment = parent.segment
            parent.children[id] = self

    def spawn(self, element: Element, *, apart: bool = False) -> "Execution":
        """A new child. One that is `apart` is stored in its own segment, which its siblings' steps never touch."""
        instance = self.instance
        instance.serial += 1
        child = Execution(instance, instance.serial, element, self)
        if apart:
            child.segment = f"{self.segment_prefix}{child.id}"
        return child

    @property
    def has_children_apart(self) -> bool:
        return bool(self.data and self.data.get("apart"))

    @property
    def segment_prefix(self) -> str:
        """What the keys of all segments below this execution's children start with."""
        return f"{self.segment}/{self.id}."

    def toward(self, segment: str) -> list["Execution"]:
        """The children that may lead to this segment, without looking at each of a large body's."""
        prefix = self.segment_prefix
        if not segment.startswith(prefix):
            return [child for child in self.children.values() if child.segment == self.segment]
        child = self.children.get(int(segment[len(prefix) :].partition("/")[0]))
        return [child] if child else []

    def lookup(self, name: str) -> Any:
        """The stored form of the nearest variable with this name, or `MISSING`."""
        scope: Execution | None = self
        while scope is not None:
            if name in scope.variables:
                return scope.variables[name]
            scope = scope.parent
        return MISSING

    def visible(self) -> dict[str, Stored]:
        return self.parent.visible() | self.variables if self.parent else dict(self.variables)

    def walk(self) -> Iterator["Execution"]:
        """This execution and its loaded descendants, parents first."""
        pending = [self]
        while pending:
            execution = pending.pop()
            yield execution
            pending.extend(reversed(execution.children.values()))


class Snapshot(NamedTuple):
    """An instance's row, as read or as last written."""

    id: str
    definition_id: str
    root_id: str
    parent_id: str | None
    business_key: str | None
    status: str
    suspended: bool
    started_at: int
    started_by: str | None
    state: str
    version: int  # of the root, which guards the whole family of called instances


class Instance:
    """One process instance, for the length of a step."""

    __slots__ = (
        "blobs", "business_key", "caller", "definition", "id", "log", "parent_id", "read", "root", "root_id",
        "segments", "serial", "started_at", "started_by", "status", "suspended", "watched",
    )  # fmt: skip

    def __init__(
        self, id: str, definition: Definition, business_key: str | None, started_at: int, started_by: str | None
    ) -> None:
        self.id = self.root_id = id
        self.definition = definition
        self.business_key = business_key
        self.started_at = started_at
        self.started_by = started_by
        self.status = "active"  # or "completed", or "cancelled"
        self.suspended = False
        self.parent_id: str | None = None
        self.caller: tuple[str, str, int] | None = None  # the parent's segment and wait, and the depth of calls
        self.serial = 0
        self.watched = bool(definition.watching_scopes)
        self.root = Execution(self, 0, definition.process.root, None)
        self.read: Snapshot | None = None  # None for an instance that this step starts
        self.segments: dict[str, str] = {}  # the text of each segment that this step has read
        self.blobs: dict[tuple[int, str], Packed] = {}  # large values set in this step, by execution and name
        self.log: list[tuple[Any, ...]] | None = None  # this step's `Event`s as tuples; None when history is off


class Event(Struct, array_like=True):
    """One entry of an instance's history. The log holds its fields as a plain tuple, less those left at the default.

    Types: entered, completed and cancelled (an element), taken (a flow), set and removed (a variable, with its
    scope's element), ended (the instance), failed (a job's attempt), operation (an operator's act).
    """

    type: str
    element: str | None = None
    execution: int | None = None
    name: str | None = None  # a variable, a cause, or "body" for a multi-instance as a whole
    value: Stored = None


class Subscription(NamedTuple):
    """A wait for a message or a signal. Without an instance, it is a process's start event."""

    id: str
    instance_id: str | None
    segment: str
    definition_id: str
    element_id: str
