"""The HTTP API and the web console, as one ASGI application."""

from bpmnkit.services.credentials import Principal

try:
    from bpmnkit.server.app import create_app
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error.name} is missing; run: pip install 'bpmnkit[server]'", name=error.name
    ) from error

__all__ = ["Principal", "create_app"]
