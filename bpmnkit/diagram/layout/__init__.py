"""Automatic layout, from left to right, for whatever a file gives no place to."""

from bpmnkit.diagram.layout.connectors import join
from bpmnkit.diagram.layout.scopes import Layout

__all__ = ["Layout", "join"]
