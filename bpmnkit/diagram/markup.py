"""Writes SVG elements. Every attribute value and every piece of text passes through `escape`."""

import html
import re

from bpmnkit.diagram.geometry import Box

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Value = str | float | None


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text))


def number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def tag(name: str, /, *children: str, **attributes: Value) -> str:
    """An element around markup. `stroke_width` is written `stroke-width`, and `None` leaves an attribute out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value) if isinstance(value, str) else number(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{''.join(children)}</{name}>" if children else f"<{name}{written}/>"


def rect(box: Box, **attributes: Value) -> str:
    return tag("rect", x=box.x, y=box.y, width=box.width, height=box.height, **attributes)


def path(outline: str, **attributes: Value) -> str:
    return tag("path", d=outline, **attributes)


def place(markup: str, x: float, y: float, *, scale: float = 1, angle: float = 0) -> str:
    """Put something that is drawn around the origin at a point."""
    transform = f"translate({number(x)} {number(y)})"
    transform += f" rotate({number(angle)})" if angle else ""
    transform += f" scale({number(scale)})" if scale != 1 else ""
    return tag("g", markup, transform=transform) if markup else ""
