"""A model file, and the files of the processes that it calls."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bpmnkit.errors import BpmnkitError, InvalidInput, ModelError, Problem
from bpmnkit.model import Element, Model, Process
from bpmnkit.parser import parse, read_sources
from bpmnkit.workbench.names import Names, is_named
from bpmnkit.workbench.routes import called_id

Ref = tuple[str, str]  # a file's name, and the id of an element or a flow in it


class File(NamedTuple):
    name: str
    content: bytes
    model: Model
    draft: bool  # it cannot be deployed as it is
    errors: Sequence[Problem] = ()  # why not, unless it is just not executable


def load(name: str, content: bytes, process: str | None = None) -> File:
    """As it would be deployed if it can be, and else as a draft."""
    try:
        model = parse(content, name)
    except ModelError as error:
        return File(name, content, parse(content, name, draft=True), True, error.problems)
    if any(process is None or is_named(each, process) for each in model.processes):
        return File(name, content, model, False)
    return File(name, content, parse(content, name, draft=True), True)


def beside(name: str) -> list[tuple[str, bytes]]:
    """The other models in a file's folder."""
    found = []
    for path in sorted(Path(name).parent.glob("[!.]*")):
        if path.suffix.lower() in (".bpmn", ".xml", ".json", ".yaml", ".yml") and path.name != Path(name).name:
            with suppress(BpmnkitError):
                found += read_sources(path) if path.is_file() else []
    return found


def mentioning(id: str, sources: Iterable[tuple[str, bytes]]) -> Iterator[File]:
    """Only the files that hold this text are parsed."""
    for name, content in sources:
        if not id.isascii() or id.encode() in content.replace(b"\0", b""):
            with suppress(ModelError):
                yield load(name, content)


def callers(process: Process, files: Iterable[File]) -> list[tuple[Process, Element]]:
    processes = [each for file in files for each in file.model.processes]
    return [(each, call) for each in processes for call in each.elements.values() if called_id(call) == process.id]


class Project(Names):
    """`others` are further files and folders in which to look for called processes."""

    def __init__(self, path: str | Path, process: str | None = None, others: Sequence[str | Path] = ()) -> None:
        if Path(path).is_dir():
            raise InvalidInput(f"{path} is a folder; name one model in it")
        self.main = load(*read_sources(path)[0], process)
        if not self.main.model.processes:
            raise ModelError([Problem(file=self.main.name, cause="the file has no process with anything in it")])
        self._others = read_sources(*others)
        self.files = [self.main]
        self.processes = {each.id: each for each in self.main.model.processes}
        for file in self.files:
            self._add_called(file)
        self.process = self._choose(process)
        super().__init__(self.processes.values())

    @cached_property
    def neighbours(self) -> list[tuple[str, bytes]]:
        return [*self._others, *beside(self.main.name)]

    @property
    def errors(self) -> list[Problem]:
        """What stops these files from being deployed. A sketch that is not marked executable has none."""
        return [problem for file in self.files for problem in file.errors]

    def _add_called(self, file: File) -> None:
        for id in (called_id(element) for each in file.model.processes for element in each.elements.values()):
            for found in mentioning(id, self.neighbours) if id and id not in self.processes else ():
                ids = {each.id: each for each in found.model.processes}
                if id in ids and ids.keys().isdisjoint(self.processes):
                    self.files.append(found)
                    self.processes |= ids

    def _choose(self, wanted: str | None) -> Process:
        """Unless one is named: the first that is executable, and that no other in the file calls."""
        own = self.main.model.processes
        if wanted is None:
            return min(own, key=lambda each: (not each.executable, bool(callers(each, [self.main]))))
        for each in own:
            if is_named(each, wanted):
                return each
        raise InvalidInput(f"{self.main.name} has no process '{wanted}'; it has {', '.join(each.id for each in own)}")
