"""Long polls. Those that ask for the same stand in a line, and only the first of them watches and fetches."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from bpmnkit import Topic
from bpmnkit.records import ExternalTask
from bpmnkit.server.site import Site, site_of
from bpmnkit.server.waiting import Vigil

LONGEST_PAUSE_SECONDS = 1.0

Fetch = Callable[[], Awaitable[list[ExternalTask]]]


async def wait_for_tasks(request: Request, topics: Sequence[Topic], seconds: float, fetch: Fetch) -> list[ExternalTask]:
    site, deadline = site_of(request), monotonic() + seconds
    with Vigil(request) as vigil, _standing(site, repr(topics), vigil) as line:
        while line[0] is not vigil:
            if not await _sleep(vigil, deadline):
                return []
        found = await _watch(site, topics, vigil, deadline, fetch)
    if vigil.abandoned:  # or they would stay locked for a worker that never got them
        for task in found:
            await run_in_threadpool(site.engine.external.unlock, task.id)
    return found


@contextmanager
def _standing(site: Site, wish: str, vigil: Vigil) -> Iterator[list[Vigil]]:
    line = site.lines.setdefault(wish, [])
    line.append(vigil)
    try:
        yield line
    finally:
        was_first = line[0] is vigil
        line.remove(vigil)
        if not line:
            del site.lines[wish]
        elif was_first:
            line[0].wake()


async def _watch(
    site: Site, topics: Sequence[Topic], vigil: Vigil, deadline: float, fetch: Fetch
) -> list[ExternalTask]:
    """A topic may keep work that the filters pass over, so each fetch in vain lengthens the pause before the next."""
    names, pause = [topic.name for topic in topics], 0.02
    while not (found := await fetch()):
        if not await _sleep(vigil, deadline, pause):
            break
        with site.engine.external.watch(names, vigil.wake):
            if not await _sleep(vigil, deadline):
                break
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
    return found


async def _sleep(vigil: Vigil, deadline: float, longest: float = float("inf")) -> bool:
    """Whether to carry on."""
    return await vigil.sleep(min(deadline - monotonic(), longest)) and monotonic() < deadline
