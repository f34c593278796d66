"""What every request can reach: the engine, and how the application was set up."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry

from bpmnkit import Actor, Engine
from bpmnkit.server.waiting import Vigil
from bpmnkit.services.credentials import Principal

Identity = Actor | Principal | None
Authenticate = Callable[[Request], Identity | Awaitable[Identity]]


@dataclass(frozen=True)
class Site:
    engine: Engine
    authenticate: Authenticate | None
    allowed_hosts: frozenset[str] | None
    max_body_bytes: int
    metrics: CollectorRegistry = field(default_factory=CollectorRegistry)
    streams: Counter[str] = field(default_factory=Counter)  # open event streams, by caller
    lines: dict[str, list[Vigil]] = field(default_factory=dict)  # long polls, by what they wait for


def site_of(request: Request) -> Site:
    site: Site = request.scope["bpmnkit.site"]
    return site


def prefix_of(request: Request) -> str:
    """The path that the application is mounted at, such as "/workflow", or "" at the root."""
    prefix: str = request.scope["bpmnkit.prefix"]
    return prefix


async def _engine(request: Request) -> Engine:
    return site_of(request).engine


TheEngine = Annotated[Engine, Depends(_engine)]
