"""An engine that is set up to play one project."""

import logging
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from typing import Self

from msgspec.structs import replace

from bpmnkit import Engine, Limits
from bpmnkit.model import Element, Process
from bpmnkit.workbench.casting import Casting
from bpmnkit.workbench.project import File, Project
from bpmnkit.workbench.routes import called_id
from bpmnkit.workbench.trail import Trail

START = datetime(2030, 1, 7, 9, tzinfo=UTC)


class Clock:
    def __init__(self, time: datetime) -> None:
        self.time = time

    def now(self) -> datetime:
        return self.time


class Bench:
    """With an `app`, its code runs, on a database of the bench's own. Else all of that code has stand-ins.

    `keys` name what gets a stand-in in any case. With `alone`, so does every called process. With `filming`,
    plays keep the frames for a report.
    """

    def __init__(
        self,
        project: Project,
        *,
        keys: Collection[str] = (),
        app: Engine | None = None,
        database: str | None = None,
        alone: bool = False,
        filming: bool = False,
        most_elements: int = 100_000,
    ) -> None:
        self.project, self.has_app, self._alone = project, app is not None, alone
        self.start = START if database is None else datetime.now(UTC)
        self.clock = Clock(self.start)
        if app:
            self.engine = app.sandbox(database, clock=self.clock)
        else:
            self.engine = Engine(database, clock=self.clock, limits=Limits(elements_per_step=most_elements))
        self.trail, self.is_filming = Trail(), filming
        self.casting = Casting(self.engine, app is None, keys, self._is_real_call)
        self.processes: dict[str, Process] = {}
        """With their stand-ins."""
        try:
            for file in project.files[: 1 if alone else None]:
                self._deploy(file)
        except BaseException:
            self.engine.close()
            raise

    def _deploy(self, file: File) -> None:
        # A draft in a real database would become the version that real instances start on.
        deployment = self.engine.deploy((file.name, file.content), draft=file.draft and self.engine.in_memory)
        for definition in deployment.definitions:
            self.engine.adapt(definition.id, partial(self._adapt, file))

    def _adapt(self, file: File, deployed: Process) -> Process:
        process = self.project.processes[deployed.id]
        cast = partial(self.casting.cast, file, process)
        elements = {id: cast(element) for id, element in process.elements.items()}
        adapted = self.processes[process.id] = replace(process, root=cast(process.root), elements=elements)
        return replace(adapted, elements={id: self.trail.watch(process, each) for id, each in elements.items()})

    def _is_real_call(self, element: Element) -> bool:
        return not self._alone and called_id(element) in self.project.processes

    @property
    def can_replay(self) -> bool:
        """Whether playing again is harmless."""
        return self.engine.in_memory and not self.has_app

    def __enter__(self) -> Self:
        logging.getLogger("bpmnkit").addHandler(_QUIET)
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()


# A play reports failed jobs itself, so their log lines should not reach the terminal as a last resort.
_QUIET = logging.NullHandler()
