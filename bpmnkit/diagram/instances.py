"""Instances as pictures: their diagram, with the path so far, their tokens and their incidents."""

from collections import Counter
from contextlib import suppress

from bpmnkit.diagram import Overlay, draw
from bpmnkit.engine import OPEN, Engine
from bpmnkit.errors import BpmnkitError
from bpmnkit.records import Instance


def draw_instance(engine: Engine, instance_id: str) -> str:
    """An SVG of an instance as it is now."""
    instance = engine.instances.get(instance_id)
    definition = engine.definitions.get(instance.definition_id)
    events = engine.history.list(instance_id=instance_id, values=False)
    tokens = engine.instances.tokens(instance_id)
    overlay = Overlay(
        visited={event.element_id or "" for event in events if event.type in ("entered", "taken")},
        active=set(tokens),
        tokens=tokens,
        incidents=Counter(incident.element_id for incident in engine.incidents.list(instance_id=instance_id)),
    )
    return draw(engine.definitions.source(definition.id), definition.file, process=instance.process, overlay=overlay)


def draw_record(instance: Instance) -> str | None:
    """A record is plain data, so its instance is looked for in the engines that are open."""
    for engine in list(OPEN):
        with suppress(BpmnkitError):
            return draw_instance(engine, instance.id)
    return None
