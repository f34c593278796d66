"""One step: all that happens between two wait states, kept in memory until it commits as a whole."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from bpmnkit.clock import to_datetime
from bpmnkit.ids import new_id
from bpmnkit.limits import Limits
from bpmnkit.model import TaskData
from bpmnkit.runtime import document
from bpmnkit.runtime.registry import Registry
from bpmnkit.runtime.state import Definition, Execution, Instance, Snapshot, Subscription, Wait
from bpmnkit.values import Packed, Stored, decode

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bpmnkit.runtime.context import Context


class Stale(BaseException):
    """Someone else changed what this step read, so it must be replayed. No handler's `except` may swallow it."""


class Settings(Struct, frozen=True):
    registry: Registry
    limits: Limits
    timezone: tzinfo
    history: bool


class NewTask(Struct):
    data: TaskData
    inputs: dict[str, Stored]  # the snapshot of its declared inputs
    restricted: bool  # the model names an assignee or candidates, even if they resolved to nobody


class Opened(NamedTuple):
    wait: Wait
    definition: Definition
    execution: Execution | None  # None for a process's start event
    task: NewTask | None


class Closed(NamedTuple):
    wait: Wait
    execution: Execution
    cause: str | None  # why it was interrupted; None if what it waited for happened


class Step(ABC):
    """What the interpreter reads and changes. A subclass supplies the reads, and stores the changes."""

    # Most steps leave these as they are.
    attempt = 1
    origin: str | None = None  # what identifies this step on every attempt; the seed of idempotency keys
    recorded: "dict[str, Context] | None" = None  # the calls of earlier attempts, by idempotency key
    briefs: dict[tuple[Any, ...], bytes] | None = None  # a long loop's plain calls, which are not kept in `calls`
    _spare_ids: list[str] | None = None
    _subscribed: dict[tuple[str, str | None], list[Subscription]] | None = None  # in this step, by kind and name

    def __init__(self, settings: Settings, at: int, user: str | None = None) -> None:
        self.settings = settings
        self.at = at
        self.user = user
        self.instances: dict[str, Instance] = {}
        self.versions: dict[str, int] = {}  # of each root whose family was read
        self.opened: dict[str, Opened] = {}
        self.closed: dict[str, Closed] = {}
        self.tasks: dict[str, TaskData] = {}  # as listeners have left them
        self.calls: list[Context] = []
        self.occurrences: dict[tuple[str, str | None, str], int] = {}  # of calls, by element, event and name
        self._ids: list[str] = []

    def replay(self, earlier: "Step") -> None:
        """Take over from an attempt that lost a race, so that its handlers need not run again."""
        self.recorded = (earlier.recorded or {}) | {call.idempotency_key: call for call in earlier.calls}
        self.origin, self.briefs = earlier.origin, earlier.briefs
        self._spare_ids = (earlier._spare_ids or []) + earlier._ids[::-1]

    def shed(self) -> None:
        """Let go of the instances once they are rows. Left to the cycle collector, they cost a third of a job's time.

        A context that a handler has kept can still look up through its scopes.
        """
        for instance in self.instances.values():
            pending = [instance.root]
            for execution in pending:
                if execution.children:
                    pending += execution.children.values()
                    execution.children.clear()
            del instance.root, instance.log
        self.instances.clear()
        self.opened.clear()
        self.closed.clear()

    @property
    def now(self) -> datetime:
        return to_datetime(self.at).astimezone(self.settings.timezone)

    def new_id(self) -> str:
        """A replay hands out the same ids again, since a handler may have passed them on."""
        id = self._spare_ids.pop() if self._spare_ids else new_id()
        self._ids.append(id)
        return id

    # Instances

    def create(self, definition: Definition, business_key: str | None) -> Instance:
        return self._track(Instance(self.new_id(), definition, business_key, self.at, self.user))

    def instance(self, id: str) -> Instance:
        return self.instances.get(id) or self.adopt(self.read_instance(id))

    def adopt(self, row: Snapshot) -> Instance:
        """The instance of a row that is already in hand."""
        if row.id in self.instances:
            return self.instances[row.id]
        if self.versions.setdefault(row.root_id, row.version) != row.version:
            raise Stale
        return self._track(document.load(row, self.definition(row.definition_id)))

    def _track(self, instance: Instance) -> Instance:
        if self.settings.history:
            instance.log = []
        self.instances[instance.id] = instance
        return instance

    def load_children(self, execution: Execution) -> None:
        """Bring in all that was spawned apart below this execution. Do it before ending or visiting them all."""
        instance = execution.instance
        if instance.read is not None and execution.has_children_apart:
            document.load_segments(instance, self.read_segments_below(instance.id, execution.segment_prefix))

    def load_all(self, instance: Instance) -> None:
        if instance.read is not None and any(execution.has_children_apart for execution in instance.root.walk()):
            document.load_segments(instance, self.read_segments_below(instance.id, "/"))

    def find(self, instance: Instance, segment: str, wait_id: str) -> tuple[Execution, Wait] | None:
        """An open wait, with the execution that holds it."""
        if opened := self.opened.get(wait_id):
            return (opened.execution, opened.wait) if opened.execution else None
        if segment and segment not in instance.segments:
            parts = segment.split("/")
            keys = ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]
            document.load_segments(instance, self.read_segments(instance.id, keys))
        pending = [instance.root]
        for execution in pending:
            for wait in execution.waits:
                if wait.id == wait_id:
                    return execution, wait
            if segment:
                pending += execution.toward(segment)
            else:
                pending += [child for child in execution.children.values() if not child.segment]
        return None

    # Waits

    def open(self, execution: Execution, wait: Wait, task: NewTask | None = None) -> None:
        execution.waits.append(wait)
        self.opened[wait.id] = Opened(wait, execution.instance.definition, execution, task)
        if wait.kind in ("message", "signal"):
            instance, self._subscribed = execution.instance, self._subscribed or {}
            subscription = Subscription(wait.id, instance.id, execution.segment, instance.definition.id, wait.element)
            self._subscribed.setdefault((wait.kind, wait.name), []).append(subscription)

    def close(self, execution: Execution, wait: Wait, cause: str | None = None) -> None:
        execution.waits.remove(wait)
        if self.opened.pop(wait.id, None) is None:
            self.closed[wait.id] = Closed(wait, execution, cause)

    def receivers(self, kind: str, name: str) -> list[Subscription]:
        """Who waits for this message or signal, oldest first, counting what this step has done so far."""
        stored = [found for found in self.read_subscriptions(kind, name) if found.id not in self.closed]
        new = (self._subscribed or {}).get((kind, name), [])
        new[:] = [found for found in new if found.id in self.opened]
        return stored + new

    def task(self, id: str) -> TaskData:
        """An open task, for its listeners. What they change is stored with the step."""
        if id not in self.tasks:
            opened = self.opened.get(id)
            self.tasks[id] = opened.task.data if opened and opened.task else self.read_task(id)
        return self.tasks[id]

    # Values

    def loaded(self, instance: Instance, stored: Any) -> Any:
        """A stored variable with its text in memory, which it needs to leave its family."""
        if type(stored) is not Packed or stored.body:
            return stored
        return self.read_blob(instance.root_id, stored.digest)

    def shared(self, instance: Instance, stored: Any) -> Any:
        """The value of a stored variable, which others see too and so must not be changed."""
        return self.loaded(instance, stored).value if type(stored) is Packed else stored

    def fresh(self, instance: Instance, stored: Any) -> Any:
        """The value of a stored variable, as a copy that the caller may keep and change."""
        return decode(self.loaded(instance, stored).body) if type(stored) is Packed else stored

    # Reads

    @abstractmethod
    def definition(self, id: str) -> Definition: ...

    @abstractmethod
    def find_definition(
        self, process: str, *, version: int | None = None, tag: str | None = None, deployment_id: str | None = None
    ) -> Definition:
        """The latest version that fits. Raises `NotFound`, or `Conflict` if it is suspended."""

    @abstractmethod
    def read_instance(self, id: str) -> Snapshot:
        """Raises `NotFound`."""

    @abstractmethod
    def read_segments(self, instance_id: str, keys: Sequence[str]) -> list[tuple[str, str]]: ...

    @abstractmethod
    def read_segments_below(self, instance_id: str, prefix: str) -> list[tuple[str, str]]: ...

    @abstractmethod
    def read_blob(self, root_id: str, digest: str) -> Packed: ...

    @abstractmethod
    def read_subscriptions(self, kind: str, name: str) -> list[Subscription]: ...

    @abstractmethod
    def read_task(self, id: str) -> TaskData: ...

    @abstractmethod
    def connection(self) -> "Connection":
        """The transaction that this step will commit in, begun on first use."""
