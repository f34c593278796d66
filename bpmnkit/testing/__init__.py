"""Helpers for testing processes. `plugin` offers them to pytest as fixtures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bpmnkit.testing.clock import ManualClock

if TYPE_CHECKING:
    from bpmnkit.testing.harness import Harness

__all__ = ["Harness", "ManualClock"]


def __getattr__(name: str) -> Any:
    """The harness is loaded on first use, since pytest imports this package in every run."""
    if name != "Harness":
        raise AttributeError(f"module 'bpmnkit.testing' has no attribute {name!r}")
    return import_module("bpmnkit.testing.harness").Harness
