"""One play of a process: it is started, steps are done to it, and after each all work that is due gets done."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from msgspec.structs import replace

from bpmnkit.errors import BpmnkitError, ExecutionError, InvalidInput
from bpmnkit.model import Element, Process
from bpmnkit.records import Job, Wait
from bpmnkit.workbench import actions
from bpmnkit.workbench.bench import Bench
from bpmnkit.workbench.chores import Chores
from bpmnkit.workbench.faults import Fault, diagnose
from bpmnkit.workbench.film import Film
from bpmnkit.workbench.project import Ref
from bpmnkit.workbench.routes import find
from bpmnkit.workbench.scenarios.expectations import is_listening
from bpmnkit.workbench.scenarios.format import Scenario, Step
from bpmnkit.workbench.stand_ins import Ask, StandIns
from bpmnkit.workbench.trail import refs

MOST_JOBS = 20_000


class Play:
    """A step that fails leaves a `fault`, and the instance as it was. `most_jobs` is how many one step may lead to."""

    def __init__(self, bench: Bench, scenario: Scenario, ask: Ask | None = None, most_jobs: int = MOST_JOBS) -> None:
        self.bench, self.engine, self.trail = bench, bench.engine, bench.trail
        self.process = bench.project.processes[scenario.process or bench.project.process.id]
        self.stand_ins = bench.casting.stand_ins = StandIns(scenario.stand_ins, ask)
        self._scenario, self._most_jobs = scenario, most_jobs
        self.id: str | None = None
        self.instances: dict[str, Process] = {}  # all that have begun, called ones too
        self._waits: list[Wait] | None = []  # None once a commit has outdated them
        self.steps: list[Step] = []
        self.film = Film(self)
        self.reached: set[Ref] = set()
        self.fault: Fault | None = None
        self.is_cut_short = False  # it was left in the middle of a step
        self.failures: list[Fault] = []  # of attempts at jobs
        self._ended: set[str] = set()
        self._chores = Chores(self)
        self._jobs_left = most_jobs

    def start(self) -> None:
        self.trail.clear()
        self.bench.clock.time = self._scenario.time or self.bench.start
        self._act("start", self._start)

    def _start(self) -> None:
        scenario = self._scenario
        start = scenario.start or self.process.initial or self.process.root.start_events[0]
        before = [] if start == self.process.initial else [start]
        instance = self.engine.start(
            self.process.id, scenario.variables, business_key=scenario.business_key, before=before
        )
        self.id, self.instances[instance.id] = instance.id, self.process

    def do(self, step: Step) -> None:
        self._accept_fault()
        self.fault, self._jobs_left = None, self._most_jobs
        self.steps.append(step)
        caption = actions.caption(step, self.bench.project)
        if step.verb in ("wait", "wait-for"):
            self._wait(caption, step)
        else:
            self._act(caption, partial(actions.perform, self, step))

    def _act(self, caption: str, action: Callable[[], object]) -> None:
        if self.attempt(caption, action):
            self._settle()
        self.film.end_step()

    def _wait(self, caption: str, step: Step) -> None:
        try:
            self._pass_time(actions.deadline(self, step))
            self.film.end_step()
            self.film.add(caption, [])
        except InvalidInput as error:
            self.fault = diagnose(error, None)

    def _accept_fault(self) -> None:
        """Going on after a fault makes it a part of the recording. A step that could not be done is left out."""
        if self.fault and self.fault.kind == "refusal":
            del self.steps[-1:]
        elif self.fault and self.steps:
            self.steps[-1] = replace(self.steps[-1], refused=self.fault.kind)
        elif self.fault:
            self._scenario = replace(self._scenario, refused=self.fault.kind)

    def attempt(self, caption: str, action: Callable[[], object], is_job: bool = False) -> bool:
        """Do one transaction."""
        try:
            action()
        except BpmnkitError as error:
            self._fail(error, is_job)
            self._close_step(f"{caption}: failed", committed=False)
            return False
        self._close_step(caption, committed=True)
        return True

    def _fail(self, error: BpmnkitError, is_job: bool) -> None:
        instance_id = error.instance_id if isinstance(error, ExecutionError) else None
        marked = (mark.process for mark in self.trail.pending if mark.instance_id == instance_id)
        fault = diagnose(error, self.instances.get(instance_id or "", next(marked, self.process)).id)
        self.failures += [fault] * is_job
        if not is_job or fault.kind != "failure":  # a handler's failure is what retries are for
            self.fault = self.fault or fault

    def _close_step(self, caption: str, committed: bool) -> None:
        marks = self.trail.close_step(committed)
        self.reached.update(taken := refs(marks))
        if committed:
            self.instances |= {mark.instance_id: mark.process for mark in marks}
            self._waits = None
        self.film.add_transaction(caption, taken)

    def _look(self) -> list[Wait]:
        """Also finds out which instances have ended, and which were called and have not begun yet."""
        found, pending = [], [id for id in self.instances if id not in self._ended]
        for id in pending:
            found += (waits := self.engine.instances.waits(id))
            if not waits and self.engine.instances.get(id).status != "active":
                self._ended.add(id)
            for called in [
                wait.name or "" for wait in waits if wait.kind == "call" and wait.name not in self.instances
            ]:
                self.instances[called] = self.bench.project.processes[self.engine.instances.get(called).process]
                pending.append(called)
        return found

    def _settle(self) -> None:
        """Do all that nobody has to ask for."""
        while work := self._chores.due():
            self._jobs_left -= len(work)
            if self._jobs_left < 0:
                message = f"one step leads to over {self._most_jobs:,} jobs: an endless loop, or too long a wait?"
                self.fault = self.fault or Fault("endless loop", message, work[0].element_id, self.process.id)
                return
            for chore in work:
                self._chores.do(chore)
        self.fault = self.fault or self._deadlock()

    def _pass_time(self, until: datetime) -> None:
        clock = self.bench.clock
        while clock.time < until and self._jobs_left >= 0:
            clock.time = min([until, *(job.due_at for job in self.pending_jobs if job.due_at > clock.time)])
            self._settle()

    def _deadlock(self) -> Fault | None:
        """An instance whose only hope is an event subprocess or a boundary event is stuck too."""
        moving = {wait.instance_id for wait in self.waits if not self.is_listening(wait)}
        for id in (id for id in self.active if id not in moving):
            for mark in self.trail.joining(id):
                message = "the join waits for a token that can never come"
                return Fault("deadlock", message, mark.at.id, mark.process.id)
        return None

    # How things stand

    @property
    def now(self) -> datetime:
        return self.bench.clock.time

    @property
    def waits(self) -> list[Wait]:
        if self._waits is None:
            self._waits = self._look()
        return self._waits

    @property
    def active(self) -> list[str]:
        self.waits  # noqa: B018 (looking for them finds out which have ended)
        return [id for id in self.instances if id not in self._ended]

    @property
    def status(self) -> str:
        return self.engine.instances.get(self.id).status if self.id else "not started"

    @property
    def variables(self) -> dict[str, Any]:
        return self.engine.instances.variables(self.id) if self.id else dict(self._scenario.variables)

    @property
    def resting(self) -> list[Wait]:
        """The waits at which tokens rest. That of a called process stands for its call activity's."""
        return [wait for wait in self.waits if wait.kind != "call" and not self.is_listening(wait)]

    @property
    def jobs(self) -> list[Job]:
        """Outbox messages and notifications are left out: a play sends nothing."""
        return self._chores.jobs()

    @property
    def pending_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.status in ("ready", "scheduled") and self._chores.can_run(job)]

    def element(self, wait: Wait | Job) -> Element:
        return find(self.instances[wait.instance_id or ""], wait.element_id)

    def is_listening(self, wait: Wait) -> bool:
        return is_listening(self.element(wait), wait)

    def recording(self) -> Scenario:
        """The scenario that plays this again."""
        given = {key: tuple(answers) for key, answers in self.stand_ins.given.items()}
        return replace(self._scenario, process=self.process.id, stand_ins=given, steps=tuple(self.steps))

    def abandon(self) -> None:
        """Clear the bench, so that the next play's signals do not reach this one."""
        self.bench.casting.stand_ins = StandIns({})
        for id in self.active:
            with suppress(BpmnkitError):
                self.engine.instances.cancel(id)
