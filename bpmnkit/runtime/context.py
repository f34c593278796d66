"""What a handler is given, which is also the record of its call."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from copy import copy, deepcopy
from hashlib import blake2b
from threading import get_ident
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from bpmnkit.errors import StoreError
from bpmnkit.ids import new_id
from bpmnkit.model import MISSING, TaskData
from bpmnkit.runtime.outbox import Outbox, Sent
from bpmnkit.runtime.state import Execution
from bpmnkit.runtime.step import Step
from bpmnkit.values import Packed, check_name, pack

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from bpmnkit.awaiting import Visit
    from bpmnkit.orm import HandlerSession

P = ParamSpec("P")
T = TypeVar("T")

LOOP_PATIENCE_SECONDS = 2  # whoever has the database's lock may need the loop that is blocked in waiting for it
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class UnsetVariable(KeyError):
    def __str__(self) -> str:
        return f"no variable {self.args[0]!r} is set"


class Context(MutableMapping[str, Any]):
    """The variables that an element can see, as a mapping, and the facts of this call.

    Changes take effect when the handler ends. That includes changes made in place to a list or a dict.
    """

    # Most calls use none of these, so they cost nothing until they are set.
    event: str | None = None
    """In a listener: start, end, take, create, assignment, update, complete, delete or timeout."""
    fields: Mapping[str, Any] = _NOTHING
    """The element's `camunda:field` values."""
    task: TaskData | None = None
    """In a task listener, the task, which the listener may change."""
    _local_writes: Mapping[str, Any] = _NOTHING
    _lent: Mapping[str, tuple[Any, Packed]] = _NOTHING
    _names: list[str] | None = None
    _key: str | None = None
    _occurrence = 1  # among the step's calls from this place, which other branches' calls do not disturb
    _given: Any = None  # what else the call was given: the task, or an exposed method's arguments
    _left: TaskData | None = None  # the task as the call left it
    _result: Any = None
    _error: Exception | None = None
    _used_connection = False
    _session: "HandlerSession | None" = None
    _step_thread: int | None = None  # known once that has run an errand
    _sent: list[Sent] | tuple[()] = ()
    _visit: "Visit | None" = None  # set if the handler runs on another thread than its step

    def __init__(self, step: Step, execution: Execution, element_id: str, name: str) -> None:
        self._step = step
        self._execution = execution
        self.element_id = element_id
        self.name = name
        """The name that the model calls this handler by."""
        self._reads: dict[str, Any] = {}
        self._writes: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self._writes:
            stored = self._writes[name]
        elif name in self._local_writes:
            stored = self._local_writes[name]
        else:
            stored = self._reads[name] = self._execution.lookup(name)
        if stored is MISSING:
            raise UnsetVariable(name)
        return self._lend(name, stored) if type(stored) is Packed else stored

    def __setitem__(self, name: str, value: Any) -> None:
        check_name(name)
        stored = self._writes[name] = pack(name, value, self._step.settings.limits)
        if type(stored) is Packed:
            self._lent = {**self._lent, name: (value, stored)}

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise UnsetVariable(name)
        self._writes[name] = MISSING

    def __iter__(self) -> Iterator[str]:
        visible = self._execution.visible()
        self._names = list(visible)
        return (
            name for name, stored in {**visible, **self._local_writes, **self._writes}.items() if stored is not MISSING
        )

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Context of {self.element_id} in instance {self.instance_id}>"

    def set_local(self, name: str, value: Any) -> None:
        """Set a variable on this element alone, where its output mappings can read it."""
        check_name(name)
        self._local_writes = {**self._local_writes, name: pack(name, value, self._step.settings.limits)}

    def _lend(self, name: str, stored: Packed) -> Any:
        if name not in self._lent or self._lent[name][1] is not stored:
            if self._visit is not None and not stored.body:
                self._visit.check()
            self._lent = {**self._lent, name: (self._step.fresh(self._execution.instance, stored), stored)}
        return self._lent[name][0]

    @property
    def instance_id(self) -> str:
        return self._execution.instance.id

    @property
    def business_key(self) -> str | None:
        return self._execution.instance.business_key

    @property
    def process(self) -> str:
        return self._execution.instance.definition.process.id

    @property
    def properties(self) -> Mapping[str, str]:
        """The element's `camunda:property` values."""
        return self._execution.element.properties

    @property
    def attempt(self) -> int:
        """Which attempt of its job this is, from 1."""
        return self._step.attempt

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt and replay of this call, and different for every other call."""
        if self._key is None:
            origin = self._step.origin = self._step.origin or new_id()
            site = (self.element_id, self.event, self.name)
            self._key = blake2b(repr((origin, site, self._occurrence)).encode(), digest_size=16).hexdigest()
        return self._key

    @property
    def outbox(self) -> Outbox:
        """Sends messages that leave only if this step commits."""
        return Outbox(self)

    @property
    def connection(self) -> "Connection":
        """A SQLAlchemy connection whose writes commit with this step, or not at all."""
        if self._visit is None or self._step_thread == get_ident():
            return self._connect()
        from bpmnkit.awaiting import running_loop

        try:
            return self._visit.ask(self._connect).result(LOOP_PATIENCE_SECONDS if running_loop() else None)
        except TimeoutError:
            raise StoreError("ctx.connection blocked the event loop; use `await ctx.run_sync(function)`") from None

    @property
    def session(self) -> "HandlerSession":
        """A SQLAlchemy `Session` on `connection`, flushed when the handler returns or raises a `BpmnError`."""
        if self._session is None:
            from bpmnkit.orm import HandlerSession

            self._session = HandlerSession(self.connection)
        return self._session

    async def run_sync(
        self, function: Callable[Concatenate["Connection", P], T], /, *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        """In an `async def` handler: call `function(ctx.connection, ...)` without blocking the event loop."""
        from asyncio import wrap_future

        def errand() -> T:
            self._step_thread = get_ident()
            return function(self._connect(), *arguments, **keywords)

        return errand() if self._visit is None else await wrap_future(self._visit.ask(errand))

    def _connect(self) -> "Connection":
        self._used_connection = True
        if self._visit is not None:
            self._visit.pinned = True
        return self._step.connection()

    def _twin(self) -> "Context":
        """A copy for a call that may be abandoned, whose later changes must reach nothing."""
        twin = copy(self)
        twin._key, twin._reads, twin._writes, twin.task = self.idempotency_key, {}, {}, deepcopy(self.task)
        return twin

    def _take_over(self, other: "Context", its_task: TaskData | None) -> None:
        """Make another call's outcome this one's."""
        task = self.task
        vars(self).update(vars(other), _step=self._step, _execution=self._execution, task=task)
        if task is not None:
            for field in task.__struct_fields__:
                setattr(task, field, deepcopy(getattr(its_task, field)))
