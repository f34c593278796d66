"""Finds and reads the files that hold process definitions."""

import re
from pathlib import Path

from bpmnkit.errors import InvalidInput
from bpmnkit.expressions.errors import suggestion
from bpmnkit.limits import Limits
from bpmnkit.parser.report import check_size

_MODELS = (".bpmn", ".bpmn20.xml")
# Other files are judged by their text, unparsed: a broken definition must be reported, not passed over.
_DEFINITION = (
    rb"""elements["']?\s*:""",
    rb"""type["']?\s*:\s*["']?(?:startEvent|\w+Task)""",
)
_SIGNS = {
    ".xml": (rb"""<(?:[\w.-]+:)?definitions\s[^<]*BPMN/20100524/MODEL["']""",),
    ".json": _DEFINITION,
    ".yaml": _DEFINITION,
    ".yml": _DEFINITION,
}


def read_sources(*sources: str | Path | bytes, limits: Limits = Limits()) -> list[tuple[str, bytes]]:
    """The name and content of each model in these files, folders and byte strings. A file is read once."""
    found: dict[Path | int, tuple[str, bytes]] = {}
    for number, source in enumerate(sources):
        if isinstance(source, bytes):
            check_size(len(source), "<bytes>", limits)
            found[number] = ("<bytes>", source)
        else:
            for file, content in _read_path(_path(source), limits):
                found.setdefault(file.resolve(), (str(file), content))
    return list(found.values())


def _path(source: object) -> Path:
    if not isinstance(source, str | Path):
        raise InvalidInput(f"a model is given as a path or as bytes, not as {type(source).__name__}")
    if isinstance(source, str) and (source.lstrip().startswith("<") or "\n" in source or "\0" in source):
        raise InvalidInput("a str is taken as a path: to give a model's text, pass text.encode()")
    if source == "":
        raise InvalidInput("the path is empty: write '.' for the current folder")
    return Path(source)


def _read_path(path: Path, limits: Limits) -> list[tuple[Path, bytes]]:
    try:
        files = _read_folder(path, limits, set()) if path.is_dir() else [(path, _read(path, limits))]
    except OSError as error:
        raise InvalidInput(_unreadable(path, error)) from error
    if not files:
        raise InvalidInput(f"there is no .bpmn file or other process definition in the folder {path}")
    for file, content in files:
        check_size(len(content), str(file), limits)
    return files


def _read_folder(folder: Path, limits: Limits, seen: set[Path]) -> list[tuple[Path, bytes]]:
    seen.add(folder.resolve())
    found = []
    for path in sorted(folder.iterdir()):
        name = path.name.lower()
        if name.startswith("."):  # editors' lock files, macOS resource forks, .git and .venv
            continue
        if path.is_dir():
            if path.resolve() not in seen:  # links may lead in a circle
                found += _read_folder(path, limits, seen)
        elif name.endswith(_MODELS):
            found.append((path, _read(path, limits)))
        elif path.is_file() and (signs := _SIGNS.get(path.suffix.lower())):
            content = _read(path, limits)
            if all(re.search(sign, content.replace(b"\0", b"")) for sign in signs):
                found.append((path, content))
    return found


def _read(file: Path, limits: Limits) -> bytes:
    """No more than it takes to know that the file is too large."""
    with file.open("rb") as stream:
        return stream.read(limits.model_bytes + 1)


def _unreadable(path: Path, error: OSError) -> str:
    message = f"cannot read {error.filename or path}: {error.strerror}"
    if isinstance(error, FileNotFoundError) and path.parent.is_dir():
        return message + suggestion(path.name, (sibling.name for sibling in path.parent.glob("*")))
    return message
