"""The web console: pages that the server renders from the public API."""

from fastapi import FastAPI

from bpmnkit.server.console import entrance, inbox, incidents, instances, processes, task

__all__ = ["mount"]

# The last one answers whatever the others do not.
GUARDED = (inbox.router, task.router, processes.router, instances.router, incidents.router, entrance.router)


def mount(app: FastAPI) -> None:
    """Add the console's pages to the application."""
    for router in (entrance.public, *GUARDED):
        app.include_router(router)
