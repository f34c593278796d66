"""A value of a definition that knows its line and its element, and makes nodes that carry both."""

import json
from typing import Any

from msgspec import Struct

from bpmnkit.parser.documents import Document
from bpmnkit.parser.node import Node


class Entry(Struct, frozen=True):
    data: Any
    line: int
    id: str | None
    document: Document

    def __bool__(self) -> bool:
        return self.data is not None

    def __getitem__(self, key: str | int) -> "Entry":
        """A key that is absent gives an entry that is false."""
        lines = self.document.lines.get(id(self.data), {})
        data: Any = self.data[key] if key in lines else None
        is_member = isinstance(key, int) and isinstance(data, dict) and data.get("id") is not None
        return Entry(data, lines.get(key, self.line), str(data["id"]).strip() if is_member else self.id, self.document)

    def items(self) -> "list[Entry]":
        """The members of a list. A single value is a list of one."""
        if isinstance(self.data, list):
            return [self[index] for index in range(len(self.data))]
        return [self] if self else []

    @property
    def text(self) -> str:
        if isinstance(self.data, str):
            return self.data.strip()
        return json.dumps(self.data).removesuffix(".0") if self else ""

    @property
    def source(self) -> str:
        """As an expression that gives this value."""
        return self.text if isinstance(self.data, str) else f"{{{{{json.dumps(self.data)}}}}}"

    def node(self, tag: str, *children: Node, text: str = "", **attributes: str) -> Node:
        return Node(tag, attributes, list(children), text, self.line, self.id)

    def leaf(self, tag: str) -> list[Node]:
        """A node with this entry's text, if the entry is there."""
        return [self.node(tag, text=self.text)] if self else []

    def attributes(self, names: dict[str, str]) -> dict[str, str]:
        """The members that are there, under the attribute name that `names` gives for each key."""
        return {names[key]: self[key].text for key, value in self.data.items() if key in names and value is not None}
