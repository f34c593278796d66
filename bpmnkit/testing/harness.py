"""What a test does to an engine: stand in for handlers, complete tasks, let time pass, and run a job twice."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from bpmnkit import Actor, Context, Engine, InvalidInput
from bpmnkit.records import Instance, Job
from bpmnkit.testing.assertions import Assertions, Family
from bpmnkit.testing.clock import ManualClock
from bpmnkit.testing.roles import handlers_meant
from bpmnkit.workbench.scenarios.durations import later
from bpmnkit.workbench.scenarios.format import Answer
from bpmnkit.workbench.stand_ins import StandInFailure, act

MOST_MOMENTS = 100_000


class StandIn:
    """A handler that answers as it is told. `calls` has the variables that each call could see."""

    def __init__(self, returns: Any = None, error: str | None = None, fails: int = 0) -> None:
        self.returns, self.error, self.fails = returns, error, fails
        self.calls: list[dict[str, Any]] = []

    def __call__(self, ctx: Context) -> Any:
        self.calls.append(dict(ctx))
        if len(self.calls) <= self.fails:
            raise StandInFailure(f"the stand-in for {ctx.name} fails, as it was told to")
        return act(Answer(returns=self.returns, error=self.error), ctx)


class Harness:
    """`database` is the one that the engine was made with."""

    def __init__(self, engine: Engine, clock: ManualClock, database: sa.Engine) -> None:
        self.engine, self.clock, self._database = engine, clock, database
        self._uncast: dict[str, StandIn] = {}  # named before any model was deployed

    def stand_in(self, name: str, returns: Any = None, *, error: str | None = None, fails: int = 0) -> StandIn:
        """Replace a handler, a topic or what an element runs. It fails `fails` times, and then returns or raises."""
        stand_in = self._uncast[name] = StandIn(returns, error, fails)
        if self.engine.definitions.list(limit=1):
            self._cast()
        else:
            self._register(name, stand_in)
        return stand_in

    def _cast(self) -> None:
        uncast, self._uncast = self._uncast, {}
        for name, stand_in in uncast.items():
            for meant in handlers_meant(self.engine, name):
                self._register(meant, stand_in)

    def _register(self, name: str, stand_in: StandIn) -> None:
        self.engine.handler(name)(stand_in)
        self.engine.topic(name)(stand_in)

    def stand_in_for_the_rest(self) -> StandIn:
        """Let all that has no handler succeed."""
        self.engine.fallback_handler(stand_in := StandIn())
        return stand_in

    def start(self, process: str, variables: Mapping[str, Any] | None = None, **options: Any) -> Instance:
        """As `engine.start`, and then run all jobs that are due."""
        self._cast()
        instance = self.engine.start(process, variables, **options)
        self.engine.run_until_idle()
        return instance

    def complete(
        self,
        instance: Instance | str,
        element: str,
        variables: Mapping[str, Any] | None = None,
        *,
        actor: Actor | None = None,
    ) -> None:
        """Complete the oldest user task or external task at an element, and then run all jobs that are due."""
        __tracebackhide__ = True
        family = Family(self.engine, instance)
        id = family.names.resolve(element)
        wait = next((w for w in family.waits if w.element_id == id and w.kind in ("task", "external")), None)
        if wait is None:
            raise AssertionError("\n".join([f"no task is open at '{element}'", *family.standing().background()]))
        if wait.kind == "task":
            self.engine.tasks.complete(wait.id, variables, actor=actor)
        else:
            self.engine.external.complete(wait.id, variables)
        self.engine.run_until_idle()

    def wait(self, span: timedelta | str) -> None:
        """Let time pass, such as "3 days". Each timer and retry on the way runs at its own time."""
        now = self.clock.now()
        until = now + span if isinstance(span, timedelta) else later(span, now.astimezone(self.engine.timezone))
        if self.engine.now() != now:
            raise InvalidInput("the engine is not on the manual clock; make it with clock=bpmn_clock")
        for _ in range(MOST_MOMENTS):
            self.engine.run_until_idle()
            if self.clock.now() >= until:
                return
            jobs = [
                *self.engine.jobs.list(status="scheduled"),
                *self.engine.jobs.list(status="scheduled", kind="external"),
            ]
            self.clock.set(min([until, *(job.due_at for job in jobs if job.due_at > self.clock.now())]))
        raise InvalidInput(f"jobs were due at over {MOST_MOMENTS:,} moments in that time; wait less")

    def expect(self, instance: Instance | str) -> Assertions:
        return Assertions(self.engine, instance)

    def run_twice(self, job: Job | str, effects: Callable[[], Any] | None = None) -> None:
        """Run a job, lose its commit as a crash would, and run it again.

        Both runs must leave the same variables, and `effects()`, which reads the outside world, the same value.
        """
        __tracebackhide__ = True
        job = self.engine.jobs.get(job if isinstance(job, str) else job.id)
        variables = self._run_and_lose(job)
        seen = deepcopy(effects()) if effects else None
        self.engine.jobs.run(job.id)
        outcomes = {"variables": (variables, _variables(self.engine, job)), "effects": (seen, effects and effects())}
        for what, (once, twice) in outcomes.items():
            if once != twice:
                lines = [f"{what} after one run:  {once!r}", f"{what} after two runs: {twice!r}"]
                hint = "pass ctx.idempotency_key to what the handler calls, and derive new ids from it"
                raise AssertionError("\n".join([f"the job at {job.element_id} is not idempotent; {hint}", *lines]))

    def _run_and_lose(self, job: Job) -> dict[str, Any]:
        with self._database.connect() as connection:
            view = self.engine.within(connection)
            try:
                view.jobs.run(job.id)
                return _variables(view, job)
            finally:
                connection.rollback()


def _variables(engine: Engine, job: Job) -> dict[str, Any]:
    return engine.instances.variables(job.instance_id) if job.instance_id else {}
