"""Measures and wraps labels. SVG wraps nothing itself, so lines are broken here, by Arial's letter widths."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from bpmnkit.diagram.geometry import Box
from bpmnkit.diagram.markup import escape, number, tag

FONT = "Arial, 'Liberation Sans', Helvetica, sans-serif"
LEADING = 1.2
OUTSIDE_SIZE = 11
OUTSIDE_WIDTH = 90
INSIDE_SIZE = 12
_SMALLEST = 8

_LETTERS_BY_WIDTH = {
    0.222: "ijl'",
    0.278: " !,./:;I[\\]ft|",
    0.333: '()-`r{}"',
    0.389: "*",
    0.5: "Jcksvxyz^",
    0.584: "+<=>~",
    0.611: "FTZß",
    0.667: "&ABEKPSVXY",
    0.722: "CDHNRUw",
    0.778: "GOQ",
    0.833: "Mm",
    0.944: "%@W",
}
_WIDTHS = {letter: width for width, letters in _LETTERS_BY_WIDTH.items() for letter in letters}
_WORDS = re.compile(r"[^ -]*-+ ?|[^ -]+ ?| ")
_SYLLABLES = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[_./])")


@lru_cache(maxsize=4096)
def _letter_width(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0
    if unicodedata.east_asian_width(letter) in "WF":
        return 1
    return _WIDTHS.get(unicodedata.normalize("NFD", letter)[0], 0.7 if letter.isupper() and letter != "L" else 0.556)


def measure(text: str, size: float) -> float:
    return sum(map(_letter_width, text)) * size


def wrap(text: str, width: float, size: float) -> list[str]:
    return [line for paragraph in text.strip().splitlines() for line in _wrap_paragraph(paragraph, width, size)]


def _wrap_paragraph(paragraph: str, width: float, size: float) -> Iterator[str]:
    line, used = "", 0.0
    for piece in _pieces(" ".join(paragraph.split()), width, size):
        if line.strip() and used + measure(piece.rstrip(), size) > width:
            yield line.strip()
            line, used = "", 0.0
        line, used = line + piece, used + measure(piece, size)
    yield line.strip()


def _pieces(paragraph: str, width: float, size: float) -> Iterator[str]:
    """Words; where one is wider than a line, its camelCase parts, and failing that its letters."""
    for word in _WORDS.findall(paragraph):
        for part in [word] if measure(word.rstrip(), size) <= width else _SYLLABLES.split(word):
            yield from [part] if measure(part.rstrip(), size) <= width else part


def _longest_word(text: str, size: float) -> float:
    return max((measure(word.rstrip(), size) for word in _WORDS.findall(" ".join(text.split()))), default=0)


class Label(Struct, frozen=True):
    """Wrapped text and the box that it fills."""

    lines: list[str]
    box: Box
    size: float
    left: bool = False
    upright: bool = False  # turned to read from bottom to top, around the box's centre

    def markup(self) -> str:
        box = self.box
        x, baseline = box.x if self.left else box.cx, box.y + self.size * 0.95
        spans = "".join(
            tag("tspan", escape(line), x=x, y=baseline + index * self.size * LEADING)
            for index, line in enumerate(self.lines)
        )
        turn = f"rotate(-90 {number(box.cx)} {number(box.cy)})" if self.upright else None
        return tag("text", spans, font_size=self.size, text_anchor="start" if self.left else "middle", transform=turn)


def _block(lines: list[str], size: float) -> tuple[float, float]:
    return max((measure(line, size) for line in lines), default=0), len(lines) * size * LEADING


def outside_size(text: str, width: float = OUTSIDE_WIDTH) -> tuple[float, float]:
    """The room that a label beside a shape needs."""
    return _block(wrap(text, width, OUTSIDE_SIZE), OUTSIDE_SIZE)


def outside(text: str, bounds: Box) -> Label:
    """A label beside a shape. Its bounds were measured in another tool's font, so it may grow a little wider."""
    narrowest = max(bounds.width + 2, min(_longest_word(text, OUTSIDE_SIZE), 2 * OUTSIDE_WIDTH))
    for width in (narrowest, narrowest * 1.15, max(narrowest * 1.15, OUTSIDE_WIDTH)):
        lines = wrap(text, width, OUTSIDE_SIZE)
        used, height = _block(lines, OUTSIDE_SIZE)
        if height <= bounds.height + OUTSIDE_SIZE / 2:
            break
    return Label(lines, Box(bounds.cx - used / 2, bounds.y, used, height), OUTSIDE_SIZE)


def inside(text: str, room: Box, *, corner: bool = False, upright: bool = False) -> Label:
    """A label in the middle of a shape, or in its top left corner, in the largest size that fits."""
    across, down = (room.height, room.width) if upright else (room.width, room.height)
    for size in range(INSIDE_SIZE, _SMALLEST - 1, -1):
        lines = wrap(text, across, size)
        width, height = _block(lines, size)
        if height <= down and (size <= 10 or _longest_word(text, size) <= across):
            break
    box = Box(room.x, room.y, width, height) if corner else Box.centred(room.cx, room.cy, width, height)
    return Label(lines, box, size, left=corner, upright=upright)
