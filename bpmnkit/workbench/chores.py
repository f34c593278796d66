"""What a play does unasked: jobs that are due, and the answers of stand-ins for work that waits.

Only the play's own jobs are run, one by one, since the database may hold others'.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from bpmnkit.errors import InvalidInput, NotFound
from bpmnkit.records import Job, Wait
from bpmnkit.workbench.names import title
from bpmnkit.workbench.routes import called_id
from bpmnkit.workbench.scenarios.format import Answer
from bpmnkit.workbench.stand_ins import Question, variables_of

if TYPE_CHECKING:
    from bpmnkit.workbench.play import Play


class Chores:
    def __init__(self, play: "Play") -> None:
        self._play, self._engine = play, play.engine
        self._answered: set[str] = set()

    def jobs(self) -> list[Job]:
        play = self._play
        jobs = [job for id in play.active for job in self._engine.jobs.list(instance_id=id) if job.kind != "outbox"]
        return jobs + [self._engine.jobs.get(wait.id) for wait in play.waits if wait.kind == "external"]

    def can_run(self, job: Job) -> bool:
        """An external task needs a stand-in or a handler for its topic. Else it waits for a step."""
        return job.kind != "external" or self._has_stand_in(job) or self._topic(job) in self._engine.registered.topics

    def due(self) -> list[Job | Wait]:
        play = self._play
        jobs = sorted((job for job in play.pending_jobs if job.due_at <= play.now), key=_turn)
        return [*jobs, *(wait for wait in play.waits if wait.id not in self._answered and self._is_held(wait))]

    def do(self, chore: Job | Wait) -> None:
        play, element = self._play, self._play.element(chore)
        if isinstance(chore, Wait):
            self._answered.add(chore.id)
            if self._engine.tasks.get(chore.id).ended_at is None:
                question = Question("held", play.instances[chore.instance_id], element, called_id(element))
                if not (answer := play.stand_ins.answer(question) or Answer()).waits:
                    play.attempt(f"{title(element)} ends", partial(self._end_held, chore, answer))
            return
        with suppress(NotFound):  # an earlier chore may have ended its element
            self._engine.jobs.get(chore.id)
            caption = f"{title(element)}: " + ("the timer fires" if chore.kind == "timer" else "its job runs")
            play.attempt(caption, partial(self._run, chore), is_job=True)

    def _run(self, job: Job) -> None:
        if job.kind != "external" or not self._has_stand_in(job):
            self._engine.jobs.run(job.id)
            return
        answer, external = self._play.stand_ins.scripted(job.element_id, self._topic(job)), self._engine.external
        if answer and answer.fails is not None:
            external.fail(job.id, answer.fails)
            return
        self._answered.add(job.id)  # should its answer be refused, the same one would be again
        if answer and answer.error is not None:
            external.raise_error(job.id, answer.error, answer.message, variables_of(answer))
        elif answer and not answer.waits:
            external.complete(job.id, variables_of(answer))

    def _end_held(self, wait: Wait, answer: Answer) -> None:
        if answer.fails is not None:
            raise InvalidInput(f"the stand-in for {wait.element_id} cannot fail; let it raise an error instead")
        if answer.error is not None:
            self._engine.tasks.raise_error(wait.id, answer.error, answer.message, variables_of(answer))
        else:
            self._engine.tasks.complete(wait.id, variables_of(answer))

    def _is_held(self, wait: Wait) -> bool:
        play = self._play
        held = (play.instances[wait.instance_id].id, wait.element_id) in play.bench.casting.held
        return wait.kind == "task" and (held or play.stand_ins.covers(wait.element_id))

    def _has_stand_in(self, job: Job) -> bool:
        return job.id not in self._answered and self._play.stand_ins.covers(job.element_id, self._topic(job))

    def _topic(self, job: Job) -> str:
        return self._engine.external.get(job.id).topic


def _turn(job: Job) -> tuple[int, object, str]:
    return -job.priority, job.due_at, job.id
