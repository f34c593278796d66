"""The index that finds a message's receivers by the values of their variables.

Only active instances of processes that can receive a message are indexed, so other processes pay nothing for it.
"""

from functools import lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING

from bpmnkit.model import Kind, Message, Process
from bpmnkit.persistence.sql import Delete, Insert
from bpmnkit.persistence.tables.core import correlations
from bpmnkit.runtime import document
from bpmnkit.runtime.state import Instance
from bpmnkit.values import Packed, Stored

if TYPE_CHECKING:
    from bpmnkit.persistence.work import Work

ADD = Insert(correlations, ignore=True)
DROP = Delete(correlations, "id")


def comparable(value: Stored) -> str:
    """Equal for values that match, such as 1 and 1.0."""
    if type(value) is Packed:
        return f"={value.digest or value.text}"
    return repr(int(value) if type(value) is float and value.is_integer() else value)


def digest(name: str, value: str) -> str:
    return blake2b(f"{name}\n{value}".encode(), digest_size=10).hexdigest()


def row_id(instance_id: str, segment: str, name: str, value: str) -> str:
    return digest(name, value) + instance_id + segment


def update(work: "Work", instance: Instance) -> None:
    old = instance.read
    was = (
        instance.definition
        if old is None or old.definition_id == instance.definition.id
        else work.definition(old.definition_id)
    )
    if not (_receives(instance.definition.process) or _receives(was.process)):
        return
    before, after = set(), entries(instance)
    if old is not None:
        earlier = document.load(old, was)
        document.load_segments(earlier, sorted(instance.segments.items()))
        before = entries(earlier)
    for segment, name, value in after - before:
        work.add(ADD, row_id(instance.id, segment, name, value), instance.id, segment)
    for segment, name, value in before - after:
        work.add(DROP, row_id(instance.id, segment, name, value))


def entries(instance: Instance) -> set[tuple[str, str, str]]:
    """Segment, name and comparable value of each variable that belongs in the index."""
    if instance.status != "active" or not _receives(instance.definition.process):
        return set()
    return {(e.segment, name, comparable(value)) for e in instance.root.walk() for name, value in e.variables.items()}


@lru_cache(maxsize=4096)
def _receives(process: Process) -> bool:
    return any(
        isinstance(element.event, Message)
        and element.kind not in (Kind.THROW_EVENT, Kind.END_EVENT, Kind.SEND_TASK)
        and element.id not in process.root.start_events
        for element in process.elements.values()
    )
