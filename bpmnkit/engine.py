"""The facade that wires the parser, the interpreter, the store and the executor together."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, timedelta, tzinfo
from typing import TYPE_CHECKING, Any, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa

from bpmnkit import records, runtime, tasks
from bpmnkit.checks import check_count, check_key, span_micros
from bpmnkit.clock import Clock, system_time, to_micros
from bpmnkit.errors import InvalidInput
from bpmnkit.jobs import executor, outbox
from bpmnkit.jobs.queue import Selection
from bpmnkit.jobs.watcher import Watcher
from bpmnkit.limits import Limits
from bpmnkit.model import Environment
from bpmnkit.persistence import schema
from bpmnkit.persistence.pool import Pool
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.registry import Registry
from bpmnkit.runtime.step import Settings
from bpmnkit.services import deployment, messages
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.external import External
from bpmnkit.services.history import History
from bpmnkit.services.instances import Instances, record_of
from bpmnkit.services.jobs import LEASE, Incidents, Jobs

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

Function = TypeVar("Function", bound=Callable[..., Any])
Variables = Mapping[str, Any]


class Engine:
    """Runs processes on a database, given as a URL or a SQLAlchemy engine. Without one, it lives in memory."""

    def __init__(
        self,
        database: str | sa.URL | sa.Engine | None = None,
        *,
        clock: Clock | None = None,
        timezone: str | tzinfo = "UTC",
        history: bool = True,
        limits: Limits | None = None,
    ) -> None:
        self._registry = Registry()
        settings = Settings(self._registry, limits or Limits(), _zone(timezone), history)
        pool = Pool(database)
        try:
            schema.prepare(pool)
        except BaseException:
            pool.close()
            raise
        store = Store(pool, settings, (lambda: to_micros(clock.now())) if clock else system_time)
        outbox.install(store)
        self._watcher = Watcher(store)
        self._desk = tasks.install(store)
        self._serve(store)
        self._executors: list[executor.Executor] = []

    def _serve(self, store: Store) -> None:
        self._store = store
        self.definitions = Definitions(store)
        self.instances = Instances(store)
        self.jobs = Jobs(store)
        self.incidents = Incidents(store)
        self.external = External(store, self._watcher)
        self.tasks = tasks.Tasks(store, self._desk)
        self.sla = tasks.Slas(store, self._desk)
        self.history = History(store)

    @property
    def in_memory(self) -> bool:
        return self._store.db.pool.in_memory

    def within(self, transaction: "sa.Connection | Session") -> Self:
        """The same API inside the caller's transaction: its changes commit or roll back with the caller's own."""
        view = copy.copy(self)
        view._serve(
            self._store.within(transaction if isinstance(transaction, sa.Connection) else transaction.connection())
        )
        return view

    def close(self) -> None:
        """Stop this engine's executors and close its connections."""
        while self._executors:
            self._executors.pop().stop()
        self._store.db.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The application's code

    def handler(self, name: str) -> Callable[[Function], Function]:
        """Register a function for `${name}`, for a `camunda:class` of that name, or for the element with that id."""
        check_key("a handler's name", name, optional=False)

        def register(function: Function) -> Function:
            self._registry.handlers[name] = function
            return function

        return register

    def topic(self, name: str) -> Callable[[Function], Function]:
        """Register a function that serves the external tasks of a topic, so that they need no separate worker."""
        check_key("a topic", name, optional=False)

        def register(function: Function) -> Function:
            self._registry.topics[name] = function
            return function

        return register

    def fallback_handler(self, function: Function) -> Function:
        """Register a function for whatever has no handler of its own. It finds the name asked for in `ctx.name`."""
        self._registry.fallback = function
        return function

    def expose(self, name: str, value: Any) -> None:
        """Let expressions use an object, as in `${pricing.quote(amount)}`."""
        self._registry.exposed[name] = value

    def script_language(self, name: str, run: Callable[[str, Environment], Any]) -> None:
        """Run scripts of this `scriptFormat` by calling `run(source, environment)`."""
        self._registry.languages[name.lower()] = run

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
    ) -> records.Instance:
        """Start an instance, and run it until it waits or ends."""
        if business_key is not None or started_by is not None:
            check_key("business_key", business_key)
            check_key("started_by", started_by)

        def step(work: Work) -> records.Instance:
            definition = work.find_definition(process, version=version)
            return record_of(work, runtime.start(work, definition, variables, business_key, before=before))

        return self._store.run(step, started_by)

    def start_many(self, process: str, variables: Iterable[Variables | None]) -> list[records.Instance]:
        """Start one instance for each set of variables, in one transaction."""
        each = list(variables)

        def step(work: Work) -> list[records.Instance]:
            definition = work.find_definition(process)
            return [record_of(work, runtime.start(work, definition, one)) for one in each]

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

    def signal(self, name: str, variables: Variables | None = None) -> int:
        """Broadcast a signal, and count its receivers."""
        check_key("the signal's name", name, optional=False)
        return self._store.run(lambda work: runtime.signal(work, name, variables))

    # Jobs

    def run_until_idle(self, *, lease: timedelta = LEASE) -> int:
        """Run all jobs that are due on this thread, and those that follow from them. Counts the attempts."""
        return executor.run_until_idle(self._store, _EVERYTHING, _seconds(lease))

    def executor(
        self,
        *,
        concurrency: int = 8,
        lease: timedelta = LEASE,
        processes: Collection[str] | None = None,
        priorities: range | None = None,
    ) -> executor.Executor:
        """Run jobs in the background, as a context manager. `lease` is how long a dead worker's jobs stay locked."""
        check_count("concurrency", concurrency, minimum=1, maximum=10_000)
        self._executors.append(
            executor.Executor(self._store, Selection(processes, priorities), concurrency, _seconds(lease))
        )
        return self._executors[-1]


_EVERYTHING = Selection()


def _seconds(lease: timedelta) -> float:
    if span_micros("lease", lease) < 50_000:
        raise InvalidInput("lease must be at least 50 ms")
    return lease.total_seconds()


def _zone(timezone: str | tzinfo) -> tzinfo:
    if isinstance(timezone, tzinfo):
        return timezone
    try:
        return UTC if timezone == "UTC" else ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"{timezone!r} is not a time zone; use a name such as Europe/Berlin") from None
