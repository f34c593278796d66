"""The OpenAPI description, with what FastAPI cannot see in the routes: credentials, and problem details."""

from typing import Any

from fastapi import FastAPI

from bpmnkit.server.problems import MEDIA_TYPE, ProblemDetails

_SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    "bearer": {"type": "http", "scheme": "bearer", "description": "An API key or a user's token."},
    "basic": {"type": "http", "scheme": "basic", "description": "Any name, with the key or token as the password."},
}
_PROBLEM = {
    "description": "What went wrong, as RFC 9457 problem details",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}},
}


def describe(app: FastAPI, prefix: str) -> dict[str, Any]:
    description = app.openapi()
    for path in description["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = _PROBLEM
    schemas = description["components"]["schemas"] | {"ProblemDetails": ProblemDetails.model_json_schema()}
    schemas = {name: schema for name, schema in schemas.items() if not name.endswith("ValidationError")}
    return description | {
        "servers": [{"url": prefix or "/"}],
        "security": [{name: []} for name in _SCHEMES],
        "components": {"schemas": schemas, "securitySchemes": _SCHEMES},
    }
