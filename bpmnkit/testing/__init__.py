"""Helpers for testing processes."""

from bpmnkit.testing.clock import ManualClock

__all__ = ["ManualClock"]
