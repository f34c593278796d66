"""The HTTP API and the web console, as one ASGI application."""

from bpmnkit.server.app import create_app
from bpmnkit.services.credentials import Principal

__all__ = ["Principal", "create_app"]
