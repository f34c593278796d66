"""Values on their way to and from JavaScript: JSON, with `{"$": kind, ...}` for what JSON lacks."""

import math
from base64 import b64decode, b64encode
from datetime import date, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from bpmnkit.expressions.bounds import MAX_DIGITS
from bpmnkit.expressions.coercion import to_moment, to_text
from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.execution import Scope
from bpmnkit.expressions.exposed import Exposed
from bpmnkit.expressions.values import Handle

_LARGEST_EXACT = 2**53


class Wire:
    """Remembers each typed value that it sends, so that one that comes back untouched is the very same."""

    def __init__(self, zone: tzinfo | None, depth: int) -> None:
        self._zone, self._depth = zone, depth
        self._sent: list[Any] = []

    def pack(self, value: Any) -> Any:
        match value:
            case None | bool() | str():
                return value
            case int():
                return value if abs(value) <= _LARGEST_EXACT else {"$": "bigint", "value": str(value)}
            case float():
                return value if math.isfinite(value) else {"$": "float", "value": to_text(value)}
            case list():
                return [self.pack(item) for item in value]
            case dict():
                entries = {to_text(key): self.pack(item) for key, item in value.items()}
                return {"$": "map", "value": list(entries.items())} if "$" in entries else entries
            case bytes():
                return {"$": "bytes", "value": b64encode(value).decode()}
        self._sent.append(value)
        kind, stand_in = self._stand_in(value)
        return {"$": kind, "value": stand_in, "sent": len(self._sent) - 1}

    def _stand_in(self, value: Any) -> tuple[str, Any]:
        match value:
            case Handle():
                return "handle", "scope" if isinstance(value, Scope) else isinstance(value, Exposed) and "exposed"
            case date():
                return "date", to_moment(value, self._zone).timestamp() * 1000
            case timedelta():
                return "number", value.total_seconds() * 1000
            case Decimal():
                return "number", str(value)
        return "text", str(value)

    def unpack(self, value: Any, depth: int = 0) -> Any:
        if depth > self._depth:
            raise ExpressionError(f"a value is nested deeper than the limit of {self._depth}")
        match value:
            case list():
                return [self.unpack(item, depth + 1) for item in value]
            case {"$": "map", "value": list(entries)}:
                return {key: self.unpack(item, depth + 1) for key, item in entries}
            case {"$": kind, "value": content}:
                return self._typed(kind, content, depth)
            case dict():
                return {key: self.unpack(item, depth + 1) for key, item in value.items()}
        return value

    def _typed(self, kind: str, content: Any, depth: int) -> Any:
        match kind:
            case "sent" if not (depth and isinstance(self._sent[content], Handle)):
                return self._sent[content]
            case "date":
                return to_moment(content, self._zone)
            case "bigint" if len(content) <= MAX_DIGITS:
                return int(content)
            case "float":
                return float(content)
            case "bytes":
                return b64decode(content)
        raise ExpressionError("the script produced a value that is not data")
