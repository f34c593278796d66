"""Turns YAML data into the types of a scenario, forgiving spelling but never guessing."""

import re
from collections.abc import Callable, Collection
from datetime import datetime
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields

from bpmnkit.errors import InvalidInput, Problem
from bpmnkit.expressions.errors import suggestion
from bpmnkit.parser.documents import Document
from bpmnkit.workbench.names import spelling
from bpmnkit.workbench.scenarios.durations import later
from bpmnkit.workbench.wording import shown

Where = tuple[str | int, ...]


class Unreadable(Exception):
    """The problem is on record. What holds the value is given up, and the rest is read on."""


def _squashed(key: str) -> str:
    return re.sub(r"[\s_-]", "", spelling(key))


class Shapes:
    """`special` has the readers of those types that are not plain structures."""

    def __init__(self, document: Document, file: str, epoch: datetime) -> None:
        self.document, self._file, self._epoch = document, file, epoch
        self.problems: list[Problem] = []
        self.special: dict[Any, Callable[[Any, Where], Any]] = {
            Any: lambda value, where: value,
            str: self._text,
            int: self._count,
            bool: self._flag,
            datetime: self._moment,
        }

    def refuse(self, where: Where, cause: str, fix: str | None = None) -> Unreadable:
        self.problems.append(Problem(file=self._file, line=self.document.line(*where), cause=cause, fix=fix))
        return Unreadable()

    def read(self, kind: Any, value: Any, where: Where) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return self.read(next(each for each in arguments if each is not NoneType), value, where)
        try:
            if kind in self.special:
                return self.special[kind](value, where)
        except InvalidInput as error:
            raise self.refuse(where, str(error)) from None
        if origin is tuple:
            return self._list(arguments[0], value, where)
        if origin is dict:
            return self._mapping(arguments[0], arguments[1], value, where)
        if origin is Literal:
            return self.word(self._text(value, where), arguments, where)
        return self.struct(kind, value, where)

    def struct(self, kind: type[Struct], value: Any, where: Where) -> Any:
        return kind(**self.members({field.name: field.type for field in fields(kind)}, value, where))

    def members(self, kinds: dict[str, Any], value: Any, where: Where) -> dict[str, Any]:
        keys = self.keys(kinds, value, where)
        return self._each({name: (kinds[name], value[key], (*where, key)) for name, key in keys.items()})

    def keys(self, known: Collection[str], value: Any, where: Where) -> dict[str, str]:
        """The key under which each known name is written."""
        found: dict[str, str] = {}
        for key in self._as_mapping(value, where):
            if found.setdefault(self.word(key, known, (*where, key)), key) != key:
                raise self.refuse((*where, key), f"'{key}' is given twice", "keep one")
        return found

    def word(self, text: str, known: Collection[str], where: Where) -> str:
        for name in known:
            if _squashed(name) == _squashed(text):
                return name
        written = [name.replace("_", "-") for name in known]
        fix = suggestion(text, written).strip(" ()") or f"use one of {', '.join(written)}"
        raise self.refuse(where, f"'{text}' is not known here", fix)

    def _each(self, wanted: dict[Any, tuple[Any, Any, Where]]) -> dict[Any, Any]:
        """Read all, so that every problem is on record, before giving up."""
        read = {}
        for key, arguments in wanted.items():
            try:
                read[key] = self.read(*arguments)
            except Unreadable:
                continue
        if len(read) < len(wanted):
            raise Unreadable
        return read

    def _list(self, kind: Any, value: Any, where: Where) -> tuple[Any, ...]:
        """One item needs no list around it."""
        if not isinstance(value, list):
            if value is None:
                raise self._wrong(value, where, "a value, or [] for none")
            return (self.read(kind, value, where),)
        return tuple(self._each({n: (kind, item, (*where, n)) for n, item in enumerate(value)}).values())

    def _mapping(self, key_kind: Any, kind: Any, value: Any, where: Where) -> dict[Any, Any]:
        keys = self._each({key: (key_kind, key, (*where, key)) for key in self._as_mapping(value, where)})
        wanted: dict[Any, Any] = {}
        for key, name in keys.items():
            if wanted.setdefault(name, given := (kind, value[key], (*where, key))) is not given:
                raise self.refuse((*where, key), f"'{key}' is given twice", "keep one")
        return self._each(wanted)

    def _as_mapping(self, value: Any, where: Where) -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self._wrong(value, where, "lines of the form `name: value`")
        return value or {}

    def _text(self, value: Any, where: Where) -> str:
        if value is None or isinstance(value, list | dict):
            raise self._wrong(value, where, "text")
        return value.strip() if isinstance(value, str) else shown(value)

    def _count(self, value: Any, where: Where) -> int:
        if not re.fullmatch(r"[0-9]{1,9}(\.0+)?", text := self._text(value, where)):
            raise self._wrong(value, where, "a whole number")
        return int(float(text))

    def _flag(self, value: Any, where: Where) -> bool:
        return self.word(self._text(value, where), ("true", "false", "yes", "no"), where) in ("true", "yes")

    def _moment(self, value: Any, where: Where) -> datetime:
        if not re.match(r"[0-9]{4}-", text := self._text(value, where)):
            raise self._wrong(value, where, "a date such as 2030-01-31T09:00Z")
        return later(text, self._epoch)

    def _wrong(self, value: Any, where: Where, wanted: str) -> Unreadable:
        key = next((step for step in reversed(where) if isinstance(step, str)), "the file")
        return self.refuse(where, f"`{key}` needs {wanted}, not {'nothing' if value is None else shown(value)}")
