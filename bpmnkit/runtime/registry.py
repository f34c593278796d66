"""The application's code, by the names that models use for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bpmnkit.model import Environment

if TYPE_CHECKING:
    from bpmnkit.runtime.context import Context

HandlerFunction = Callable[["Context"], Any]


class Registry:
    def __init__(self) -> None:
        self.handlers: dict[str, HandlerFunction] = {}
        self.topics: dict[str, HandlerFunction] = {}
        self.relays: dict[str, Callable[[Any], object]] = {}
        self.exposed: dict[str, Any] = {}
        self.languages: dict[str, Callable[[str, Environment], Any]] = {}
        self.fallback: HandlerFunction | None = None  # serves whatever has no handler of its own

    def copy_from(self, other: "Registry") -> None:
        """All but the relays, which reach the outside world."""
        self.handlers.update(other.handlers)
        self.topics.update(other.topics)
        self.exposed.update(other.exposed)
        self.languages.update(other.languages)
        self.fallback = other.fallback
