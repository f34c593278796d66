"""The one place where bytes become JSON or YAML data: with line numbers, limits, and none of YAML 1.1's guesses.

Only `true`, `false`, `null` and plainly written numbers have types. `no`, `on`, `007`, `12:30` and dates stay text.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import DecodeError, Struct, field
from msgspec.json import decode as decode_json

from bpmnkit.errors import ModelError
from bpmnkit.limits import Limits
from bpmnkit.parser.report import check_size, refusal

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,300})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]]+')
_VALUE_BYTES = 20  # what one value counts for when an alias repeats it


class Document(Struct, frozen=True):
    data: Any
    lines: dict[int, dict[str | int, int]]  # by the id() of a list or a mapping, the line of each of its members

    def line(self, *path: str | int) -> int:
        """The line of the value at this path of keys and indexes, or of as much of the path as exists."""
        value, line = self.data, 1
        for step in path:
            if step not in self.lines.get(id(value), ()):
                break
            value, line = value[step], self.lines[id(value)][step]
        return line


class _Value(Struct):
    data: Any
    line: int
    text: str | None = None  # of a scalar, as written
    anchor: str | None = None
    size: int = _VALUE_BYTES
    height: int = 0
    plain: bool = False  # a YAML scalar without quotes or a tag
    members: "list[_Value]" = field(default_factory=list)


class _Fault(Exception):
    """Its arguments are the cause, the fix and the line."""


def read_document(content: bytes, name: str = "<bytes>", limits: Limits = Limits()) -> Document:
    """JSON or YAML, in UTF-8, UTF-16 or UTF-32. Raises `ModelError`."""
    check_size(len(content), name, limits)
    try:
        text = content.decode(json.detect_encoding(content))
        if not text.strip():
            return Document(None, {})
        builder = _Builder(limits)
        return builder.from_json(text) if _is_json(text, name.lower()) else builder.from_yaml(text)
    except UnicodeError as error:
        raise refusal(name, f"the file is not Unicode text: {error}", "save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise refusal(name, f"the JSON is not valid: {error.msg}", None, error.lineno) from None
    except yaml.MarkedYAMLError as error:
        raise _invalid_yaml(error, text, name) from None
    except yaml.reader.ReaderError as error:
        raise refusal(name, f"the file is not XML, JSON or YAML: {error.reason}") from None
    except _Fault as fault:
        raise refusal(name, *fault.args) from None


def _is_json(text: str, name: str) -> bool:
    """YAML may start with a bracket too. Reading broken JSON as YAML would hide or misname its fault."""
    return name.endswith(".json") or (text.lstrip().startswith(("{", "[")) and not name.endswith((".yaml", ".yml")))


def _invalid_yaml(error: yaml.MarkedYAMLError, text: str, name: str) -> ModelError:
    index = error.problem_mark.line if error.problem_mark else 0
    # The repr shows tabs and no-break spaces, which an editor hides.
    written = "".join(text.splitlines()[index : index + 1])[:80]
    fix = "indent with plain spaces, and quote text that starts with '{{' or holds ': '"
    return refusal(name, f"the YAML is not valid: {error.problem}, in {written!r}", fix, index + 1)


class _Builder:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._open = [_Value([], 1)]
        self._anchors: dict[str | None, _Value] = {}
        self._lines: dict[int, dict[str | int, int]] = {}
        self._repeated = 0

    def from_json(self, text: str) -> Document:
        try:
            json.loads(text, parse_int=str)
        except RecursionError:
            raise self._too_deep(1) from None
        for token, line in _json_tokens(text):
            if token in "{[":
                self._begin({} if token == "{" else [], line)
            elif token in "}]":
                self._end()
            else:
                self._add(_json_scalar(token, line))
        return self._document()

    def from_yaml(self, text: str) -> Document:
        for event in yaml.parse(text, _LOADER):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
                raise _Fault(f"the YAML tag '{tag}' is not read", "remove it, or quote the text", line)
            if isinstance(event, yaml.CollectionStartEvent):
                self._begin({} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end()
            elif isinstance(event, yaml.ScalarEvent):
                data = _typed(event.value) if event.implicit[0] else event.value
                size = _VALUE_BYTES + len(event.value)
                self._add(_Value(data, line, event.value, event.anchor, size, plain=event.implicit[0]))
            elif isinstance(event, yaml.AliasEvent):
                self._repeat(event.anchor, line)
        return self._document()

    def _document(self) -> Document:
        documents = [value for value in self._open[0].members if value.text != ""]
        if len(documents) > 1:
            raise _Fault("the file holds more than one YAML document", "give each its own file", documents[1].line)
        return Document(documents[0].data if documents else None, self._lines)

    def _begin(self, container: Any, line: int, anchor: str | None = None) -> None:
        if len(self._open) > self._limits.model_depth:
            raise self._too_deep(line)
        self._open.append(_Value(container, line, anchor=anchor, height=1))

    def _end(self) -> None:
        value = self._open.pop()
        if isinstance(value.data, list):
            value.data.extend(member.data for member in value.members)
            self._lines[id(value.data)] = {n: member.line for n, member in enumerate(value.members)}
        else:
            self._lines[id(value.data)] = _fill_mapping(value.data, value.members)
        self._add(value)

    def _add(self, value: _Value) -> None:
        parent = self._open[-1]
        parent.members.append(value)
        parent.size += value.size
        parent.height = max(parent.height, value.height + 1)
        if value.anchor:
            self._anchors[value.anchor] = value

    def _repeat(self, anchor: str | None, line: int) -> None:
        value = self._anchors.get(anchor)
        if value is None:
            raise _Fault(f"the alias '*{anchor}' has no finished anchor before it", "quote it if it is text", line)
        self._repeated += value.size
        if self._repeated > self._limits.model_bytes:
            raise _Fault(f"aliases repeat more than the limit of {self._limits.model_bytes:,} bytes", None, line)
        if len(self._open) + value.height - 1 > self._limits.model_depth:
            raise self._too_deep(line)
        self._add(_Value(value.data, line, value.text, size=value.size, height=value.height))

    def _too_deep(self, line: int) -> _Fault:
        return _Fault(f"values are nested more than {self._limits.model_depth} deep", "raise Limits.model_depth", line)


def _json_tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token == "\n":
            line += 1
        else:
            yield token, line


def _json_scalar(token: str, line: int) -> _Value:
    try:
        data = decode_json(token)
    except DecodeError as error:  # Python's own reader lets NaN and half surrogate pairs through
        raise _Fault(f"the JSON is not valid at {token[:40]}: {error}", None, line) from None
    return _Value(data, line, str(data))


def _typed(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] or number[3] else int(text)
    return _WORDS.get(text.lower(), text)


def _fill_mapping(mapping: dict[str, Any], members: list[_Value]) -> dict[str | int, int]:
    """Returns the line of each key."""
    lines: dict[str | int, int] = {}
    merged: list[tuple[Any, int]] = []
    for key, value in zip(members[::2], members[1::2], strict=True):
        if key.text is None:
            raise _Fault("a key is not text", "put quotes around a value that starts with '{{'", key.line)
        if key.text in lines:
            raise _Fault(f"the key '{key.text}' is already set on line {lines[key.text]}", "keep one", key.line)
        sources = value.data if isinstance(value.data, list) else [value.data]
        if key.plain and key.text == "<<" and all(isinstance(source, dict) for source in sources):
            merged += [(source, key.line) for source in sources]
        else:
            mapping[key.text], lines[key.text] = value.data, key.line
    for source, line in merged:
        for name, data in source.items():
            mapping.setdefault(name, data)
            lines.setdefault(name, line)
    return lines
