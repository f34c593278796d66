"""Everything that can be said about models without running them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from bpmnkit.errors import ModelError, Problem
from bpmnkit.model import Model, Process
from bpmnkit.parser import parse, read_sources
from bpmnkit.workbench.check import code, flow, settings
from bpmnkit.workbench.check.findings import warning
from bpmnkit.workbench.project import File, beside, mentioning

if TYPE_CHECKING:
    from bpmnkit import Engine


def check(*paths: str | Path, app: "Engine | None" = None) -> dict[str, list[Problem]]:
    """The errors and warnings of each file. With `app`, also what the models need and it does not provide."""
    problems: dict[str, list[Problem]] = {}
    files = []
    for name, content in read_sources(*paths):
        model, problems[name] = _read(name, content)
        files.append(File(name, content, model, draft=False))
    neighbourhood = _Neighbourhood(files)
    for file in files:
        found = [problem for problem in problems[file.name] if not (app and code.is_served(problem, app))]
        for process in file.model.processes:
            found += chain(flow.check(process, neighbourhood.around), settings.check(process), code.check(process, app))
            found += neighbourhood.clashes(process)
        problems[file.name] = sorted(dict.fromkeys(found), key=lambda problem: problem.line or 0)
    return problems


def _read(name: str, content: bytes) -> tuple[Model, list[Problem]]:
    """A file that cannot be deployed is read again as a draft, so that its warnings come with its errors."""
    errors: list[Problem] = []
    try:
        if (model := parse(content, name)).processes:
            return model, list(model.warnings)
    except ModelError as error:
        errors += error.problems
    model = Model(processes=())
    with suppress(ModelError):
        model = parse(content, name, draft=True)
    told = {(problem.line, problem.cause) for problem in errors}
    warnings = [problem for problem in model.warnings if (problem.line, problem.cause) not in told]
    return model, [*(errors or [_not_executable(name, model)]), *warnings]


def _not_executable(name: str, model: Model) -> Problem:
    if not model.processes:
        return Problem(file=name, cause="the file has no process with anything in it", severity="warning")
    cause = "no process is executable, so the file can be played but not deployed"
    return warning(model.processes[0], model.processes[0].root, cause, 'tick "Executable" on the process')


class _Neighbourhood:
    """The files that are checked, and those beside them."""

    def __init__(self, files: Sequence[File]) -> None:
        self._files = {file.name: file for file in files}
        self._folders: dict[Path, list[tuple[str, bytes]]] = {}
        self._first: dict[tuple[Path, str], Process] = {}

    def around(self, process: Process) -> Iterator[File]:
        """The files that may call the process."""
        yield from self._files.values()
        if (folder := Path(process.file).parent) not in self._folders:
            self._folders[folder] = [source for source in beside(process.file) if source[0] not in self._files]
        yield from mentioning(process.id, self._folders[folder])

    def clashes(self, process: Process) -> Iterator[Problem]:
        if process.executable:
            first = self._first.setdefault((Path(process.file).parent, process.id), process)
            if self._files[first.file].content != self._files[process.file].content:
                cause = f"{first.file} has a process with this id too, so their folder cannot be deployed"
                yield warning(process, process.root, cause, "rename one")
