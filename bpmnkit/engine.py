"""The facade that wires the parser, the interpreter, the store and the executor together."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast
from weakref import WeakSet

import sqlalchemy as sa
from msgspec.structs import replace

from bpmnkit import records, runtime
from bpmnkit.application.aio import AwaitingEngine
from bpmnkit.application.arguments import connection_of, lease_seconds, zone
from bpmnkit.application.bindings import Bindings
from bpmnkit.checks import check_count, check_key, check_type
from bpmnkit.clock import Clock, system_time, to_datetime, to_micros
from bpmnkit.errors import InvalidInput
from bpmnkit.jobs import executor, inbox, outbox
from bpmnkit.jobs.logs import log
from bpmnkit.jobs.queue import Selection
from bpmnkit.jobs.watcher import Watcher
from bpmnkit.limits import Limits
from bpmnkit.model import Process
from bpmnkit.persistence import flags, schema
from bpmnkit.persistence.pool import Pool
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.targets import Target
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.step import Settings
from bpmnkit.services import deployment, messages, starting
from bpmnkit.services.credentials import Credentials
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.external import External
from bpmnkit.services.history import History
from bpmnkit.services.inbox import TTL, Inbox, InboxMessage, publish
from bpmnkit.services.incidents import Incidents
from bpmnkit.services.instance_records import record_of
from bpmnkit.services.instances import Instances, element_ids
from bpmnkit.services.jobs import LEASE, Jobs
from bpmnkit.services.step_queue import StepQueue
from bpmnkit.tasks import Slas, Tasks, wiring
from bpmnkit.tasks.application import RULES

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

    from bpmnkit.application.aio_types import AsyncEngine

Variables = Mapping[str, Any]

OPEN: "WeakSet[Engine]" = WeakSet()  # where a notebook finds the engine that a record came from


class Engine(Bindings):
    """Runs processes on a database, given as a URL, a SQLite path or a SQLAlchemy engine; or else in memory."""

    def __init__(
        self,
        database: Target = None,
        *,
        clock: Clock | None = None,
        timezone: str | tzinfo = "UTC",
        history: bool = True,
        limits: Limits | None = None,
    ) -> None:
        super().__init__()
        check_type("limits", limits, Limits, type(None))
        if clock is not None and not callable(getattr(clock, "now", None)):
            raise InvalidInput("clock must have a method now(), as bpmnkit.testing.ManualClock has")
        settings = Settings(self._registry, limits or Limits(), zone(timezone), history)
        pool = Pool(database)
        try:
            schema.prepare(pool)
        except BaseException:
            pool.close()
            raise
        store = Store(pool, settings, (lambda: to_micros(clock.now())) if clock else system_time)
        outbox.install(store)
        inbox.install(store)
        self._watcher = Watcher(store)
        self._steps = StepQueue(store)
        self._desk = wiring.install(store)
        self._serve(store)
        self._executors: WeakSet[executor.Executor] = WeakSet()  # its threads keep one that runs
        OPEN.add(self)

    def _serve(self, store: Store) -> None:
        self._store = store
        self.definitions = Definitions(store)
        self.instances = Instances(store)
        self.jobs = Jobs(store)
        self.incidents = Incidents(store)
        self.external = External(store, self._watcher, self._steps)
        self.tasks = Tasks(store, self._desk)
        self.sla = Slas(store, self._desk)
        self.history = History(store)
        self.inbox = Inbox(store)
        self.credentials = Credentials(store)

    @property
    def in_memory(self) -> bool:
        return self._store.db.pool.in_memory

    @property
    def has_application(self) -> bool:
        """Whether an engine with handlers or task rules uses this store, so that one without should not run jobs."""
        return any(flags.is_set(self._store.db, flag) for flag in (flags.APPLICATION, RULES))

    @property
    def timezone(self) -> tzinfo:
        return self._store.settings.timezone

    def now(self) -> datetime:
        """The time by this engine's clock."""
        return to_datetime(self._store.time())

    @cached_property
    def aio(self) -> "AsyncEngine":
        """The same API for asyncio. `async def` handlers that a call reaches run on the caller's event loop."""
        return cast("AsyncEngine", AwaitingEngine(self))

    def within(self, transaction: "sa.Connection | Session") -> Self:
        """The same API inside the caller's transaction: its changes commit or roll back with the caller's own."""
        view = copy.copy(self)
        vars(view).pop("aio", None)
        view._serve(self._store.within(connection_of(transaction)))
        return view

    def close(self) -> None:
        """Stop this engine's executors and close its connections."""
        OPEN.discard(self)
        for running in list(self._executors):
            running.stop()
        # A thread that lingers at exit keeps the handlers' modules alive, and so their files unflushed.
        self._steps.close()
        self._watcher.close()
        self._store.db.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # For tools

    def sandbox(self, database: Target = None, *, clock: Clock | None = None) -> "Engine":
        """A new engine on another database, with this one's code and rules but no relay or task subscriber."""
        settings = self._store.settings
        other = Engine(database, clock=clock, timezone=settings.timezone, limits=settings.limits)
        other._registry.copy_from(self._registry)
        for rules in ("policy", "contracts", "terms", "escalations"):
            setattr(other._desk, rules, copy.copy(getattr(self._desk, rules)))
        return other

    def adapt(self, definition_id: str, change: Callable[[Process], Process]) -> None:
        """Run a changed graph for a definition, in this object only. The store keeps the model as it was deployed."""
        found = self._store.catalog.get(self._store.db, definition_id)
        self._store.catalog.compiled[found.id] = replace(found, process=change(found.process))

    # Processes

    def deploy(self, *sources: deployment.Source, draft: bool = False) -> records.Deployment:
        """Deploy files, folders, bytes or `(name, bytes)` pairs together. What is unchanged keeps its version.

        A `draft` may be unfinished, or not marked executable.
        """
        parsed, warnings = deployment.read(sources, self._store.settings.limits, draft)
        ids, changed = deployment.deploy(self._store, parsed)
        definitions = tuple(map(self.definitions.get, ids))
        id = max(definition.deployment_id for definition in definitions)
        return records.Deployment(id=id, definitions=definitions, changed=changed, warnings=tuple(warnings))

    def start(
        self,
        process: str,
        variables: Variables | None = None,
        *,
        business_key: str | None = None,
        version: int | None = None,
        before: Sequence[str] = (),
        started_by: str | None = None,
        idempotency_key: str | None = None,
    ) -> records.Instance:
        """Start an instance, and run it until it waits or ends.

        A process starts once for each `idempotency_key`. Later calls return that instance, as it is by then.
        """
        if business_key is not None or started_by is not None:
            check_key("business_key", business_key)
            check_key("started_by", started_by)
        if before != ():
            before = element_ids("before", before)

        def step(work: Work) -> records.Instance:
            definition = work.find_definition(process, version=version)
            return record_of(work, runtime.start(work, definition, variables, business_key, before=before))

        return self._store.run(
            step if idempotency_key is None else starting.once(process, idempotency_key, step), started_by
        )

    def start_many(
        self,
        process: str,
        variables: Iterable[Variables | None],
        *,
        business_keys: Iterable[str | None] | None = None,
        started_by: str | None = None,
    ) -> list[records.Instance]:
        """Start one instance for each set of variables, in one transaction."""
        check_key("started_by", started_by)
        each = starting.paired(variables, business_keys)

        def step(work: Work) -> list[records.Instance]:
            definition = work.find_definition(process)
            return [record_of(work, runtime.start(work, definition, one, key)) for one, key in each]

        return self._store.run(step, started_by)

    def evaluate_conditions(self, variables: Variables, *, business_key: str | None = None) -> list[records.Instance]:
        """Start each process that has a conditional start event whose condition holds for these variables."""
        check_key("business_key", business_key)
        ids = [found.id for found in self.definitions.list(latest=True) if not found.suspended]

        def step(work: Work) -> list[records.Instance]:
            started = (runtime.start_on_conditions(work, work.definition(id), variables, business_key) for id in ids)
            return [record_of(work, instance) for instances in started for instance in instances]

        return self._store.run(step)

    def correlate(
        self,
        name: str,
        *,
        business_key: str | None = None,
        instance_id: str | None = None,
        match: Variables | None = None,
        variables: Variables | None = None,
        all: bool = False,
    ) -> list[records.Instance]:
        """Deliver a message to the one receiver that waits for it, or else to a start event; or to `all` of them.

        Returns the instances that it reached. Without `all`, no receiver is `NotFound` and several a `Conflict`.
        """
        message = messages.Message(
            name=name, business_key=business_key, instance_id=instance_id, match=match, variables=variables
        )

        def step(work: Work) -> list[records.Instance]:
            reached = messages.deliver_all(work, message) if all else [messages.deliver_one(work, message)]
            return [record_of(work, instance) for instance in reached]

        return self._store.run(step)

    def publish(
        self,
        name: str,
        *,
        business_key: str | None = None,
        instance_id: str | None = None,
        match: Variables | None = None,
        variables: Variables | None = None,
        message_id: str | None = None,
        ttl: timedelta = TTL,
    ) -> InboxMessage:
        """Like `correlate`, but a message that has no receiver yet waits in the inbox for up to `ttl`.

        A message with the name and `message_id` of an earlier one is dropped.
        """
        message = messages.Message(
            name=name, business_key=business_key, instance_id=instance_id, match=match, variables=variables
        )
        return self._store.run(lambda work: publish(work, message, message_id, ttl))

    def signal(self, name: str, variables: Variables | None = None) -> int:
        """Broadcast a signal, and count its receivers."""
        check_key("the signal's name", name, optional=False)
        return self._store.run(lambda work: runtime.signal(work, name, variables))

    # Jobs

    def run_until_idle(self, *, lease: timedelta = LEASE) -> int:
        """Run all jobs that are due on this thread, and those that follow from them. Counts the attempts."""
        return executor.run_until_idle(self._own_store(), _EVERYTHING, lease_seconds(lease))

    def executor(
        self,
        *,
        concurrency: int = 8,
        lease: timedelta = LEASE,
        processes: Collection[str] | None = None,
        priorities: range | None = None,
    ) -> executor.Executor:
        """Run jobs in the background, in `with` or `async with`. A dead worker's jobs stay locked for `lease`."""
        check_count("concurrency", concurrency, minimum=1, maximum=10_000)
        selection = Selection(processes, priorities)
        made = executor.Executor(self._own_store(), selection, concurrency, lease_seconds(lease))
        self._executors.add(made)
        for process in selection.processes or ():
            if not self.definitions.list(process=process, limit=1):
                log.warning("this executor takes the jobs of %r, which is not deployed yet", process)
        return made

    def _own_store(self) -> Store:
        if self._store.joined:
            raise InvalidInput("jobs run after the commit, so run them on the engine itself and not `within`")
        if self._registry.handlers:
            flags.ensure(self._store.db, flags.APPLICATION)
        return self._store


_EVERYTHING = Selection()
