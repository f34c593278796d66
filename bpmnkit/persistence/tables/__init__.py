"""All tables. Importing this package registers each of them in `metadata`."""

from bpmnkit.persistence.tables import access, core, delivery, operations, tasks
from bpmnkit.persistence.tables.base import metadata

__all__ = ["access", "core", "delivery", "metadata", "operations", "tasks"]
