"""A model file, the processes that it calls, and their elements under the names that a modeler knows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from bpmnkit.errors import BpmnkitError, InvalidInput, ModelError, Problem
from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Element, Flow, Model, Process
from bpmnkit.parser import parse, read_sources
from bpmnkit.workbench.routes import called_id

Ref = tuple[str, str]  # a file's name, and the id of an element or a flow in it


class File(NamedTuple):
    name: str
    content: bytes
    model: Model
    draft: bool  # it cannot be deployed as it is


def load(name: str, content: bytes, process: str | None = None) -> File:
    """As it would be deployed if it can be, and else as a draft."""
    with suppress(ModelError):
        model = parse(content, name)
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


def spelling(name: str) -> str:
    """What remains of a name whatever its letter case, spacing and line breaks."""
    return " ".join(normalize("NFKC", name).replace("\u2019", "'").split()).casefold()


def is_named(thing: Process | Element | Flow, text: str) -> bool:
    return thing.id == text.strip() or spelling(thing.name or "") == spelling(text) != ""


def title(thing: Process | Element | Flow) -> str:
    return " ".join((thing.name or "").split()) or thing.id


class Project:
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

    @cached_property
    def neighbours(self) -> list[tuple[str, bytes]]:
        return [*self._others, *beside(self.main.name)]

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

    @cached_property
    def elements(self) -> dict[str, Element]:
        """By id. Where files share an id, the main file's element names it."""
        return {id: element for each in reversed(self.processes.values()) for id, element in each.elements.items()}

    @cached_property
    def _ids_by_name(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for each in self.processes.values():
            for element in each.elements.values():
                if (name := spelling(element.name or "")) and element.id not in ids[name]:
                    ids[name].append(element.id)
        return dict(ids)

    def knows(self, text: str) -> bool:
        return text.strip() in self.elements or spelling(text) in self._ids_by_name

    def resolve(self, text: str) -> str:
        """The id of the element that has this id or this name."""
        if text.strip() in self.elements:
            return text.strip()
        ids = self._ids_by_name.get(spelling(text), [])
        if len(ids) > 1:
            raise InvalidInput(f"several elements are named '{text}'; use an id: {', '.join(ids)}")
        if not ids:
            known = [*self.elements, *map(title, self.elements.values())]
            raise InvalidInput(f"no element has the name or id '{text}'{suggestion(text, known)}")
        return ids[0]

    def label(self, id: str) -> str:
        """An element's name if `resolve` leads back from it, and else its id."""
        name = title(self.elements[id]) if id in self.elements else id
        return name if self._ids_by_name.get(spelling(name)) == [id] and name not in self.elements else id

    def title(self, id: str) -> str:
        return title(self.elements[id]) if id in self.elements else id
