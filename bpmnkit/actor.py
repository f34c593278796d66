"""Who acts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput


@dataclass(frozen=True, init=False)
class Actor:
    """A person, as the application has authenticated them. A task policy may decide by their `attributes`."""

    id: str
    groups: tuple[str, ...]
    attributes: Mapping[str, Any]

    def __init__(self, id: str, groups: Iterable[str] = (), attributes: Mapping[str, Any] | None = None) -> None:
        if not id or isinstance(groups, str):
            raise InvalidInput('an actor needs an id and a list of groups, as in Actor("alice", groups=["managers"])')
        object.__setattr__(self, "id", id)
        object.__setattr__(self, "groups", tuple(groups or ()))
        object.__setattr__(self, "attributes", MappingProxyType(dict(attributes or {})))
        for name in (id, *self.groups):
            check_key("an actor's id or group", name, optional=False)

    def __hash__(self) -> int:
        return hash((self.id, self.groups))
