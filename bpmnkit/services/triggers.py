"""Finding the oldest wait at an element, without reading every child of a large multi-instance each time."""

from collections.abc import Callable
from functools import lru_cache

import sqlalchemy as sa
from msgspec import json

from bpmnkit.persistence import listing
from bpmnkit.persistence.sql import starting_with
from bpmnkit.persistence.tables.core import segments
from bpmnkit.persistence.work import Work
from bpmnkit.runtime import document
from bpmnkit.runtime.state import Execution, Instance, Wait

_KINDS = ("receive", "message", "signal")

Place = tuple[str, str]  # a wait's id and its segment


class Triggers:
    """Remembers the waits that it has seen. Later ones are younger, so the first that is still open is the oldest."""

    def __init__(self) -> None:
        self._seen: Callable[[str, str], list[Place]] = lru_cache(maxsize=32)(lambda *_: [])

    def oldest(self, work: Work, instance: Instance, element_id: str) -> tuple[Execution, Wait] | None:
        """The step must hold this element of this instance."""
        places = self._seen(instance.id, element_id)
        while places:
            id, segment = places[-1]
            if (found := work.find(instance, segment, id)) and found[1].element == element_id:
                return found
            places.pop()
        _load_mentioning(work, instance, element_id)
        waits = [(e, w) for e in instance.root.walk() for w in e.waits if w.element == element_id and w.kind in _KINDS]
        waits.sort(key=lambda found: found[1].id, reverse=True)
        if not work.joined:  # else a rollback could open a wait again that was taken to have ended
            places += [(wait.id, execution.segment) for execution, wait in waits]
        return waits[-1] if waits else None


def _load_mentioning(work: Work, instance: Instance, element_id: str) -> None:
    if any(execution.has_children_apart for execution in instance.root.walk()):
        mentions = listing.contains(work.db, segments.c.state, json.encode(element_id).decode())
        ids = work.db.select(sa.select(segments.c.id).where(starting_with(segments.c.id, f"{instance.id}/"), mentions))
        paths = [id[len(instance.id) :].split("/") for (id,) in ids]
        with_parents = {"/".join(path[:end]) for path in paths for end in range(2, len(path) + 1)}
        document.load_segments(instance, work.read_segments(instance.id, list(with_parents)))
