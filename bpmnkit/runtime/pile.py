"""A stack that can grow without the instance's document growing: all but its top lies in immutable rows."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from msgspec import json

from bpmnkit.runtime.state import Instance
from bpmnkit.runtime.step import Step
from bpmnkit.runtime.variables import retain
from bpmnkit.values import Packed, Stored

_CHUNK = 24

Pile = list[Any]  # plain JSON: the digest of the chunk below, or None, and then the items on top


def pile_of(instance: Instance, items: Iterable[Any] = ()) -> Pile:
    pile: Pile = [None]
    for item in items:
        push(instance, pile, item)
    return pile


def push(instance: Instance, pile: Pile, item: Any) -> None:
    if len(pile) > _CHUNK:
        data = json.encode(pile)
        chunk = Packed("", blake2b(data, digest_size=16).hexdigest())
        chunk.body = data.decode()
        retain(instance, chunk)
        pile[:] = [chunk.digest]
    pile.append(item)


def pop(step: Step, instance: Instance, pile: Pile) -> Any:
    if len(pile) == 1:
        pile[:] = step.fresh(instance, thaw(instance, ["", pile[0]]))
    return pile.pop()


def drain(step: Step, instance: Instance, pile: Pile) -> list[Any]:
    """Remove all items, newest first."""
    items = []
    while pile != [None]:
        items.append(pop(step, instance, pile))
    return items


def freeze(instance: Instance, stored: Stored) -> Any:
    """A stored value as plain JSON."""
    retain(instance, stored)
    return [stored.text, stored.digest] if isinstance(stored, Packed) else stored


def thaw(instance: Instance, frozen: Any) -> Any:
    if type(frozen) is not list:
        return frozen
    return instance.blobs.get((0, frozen[1])) or Packed(*frozen)
