"""The style sheets, the script and the icon. A link carries its file's digest, so browsers may keep it for good."""

from hashlib import blake2b
from importlib.resources import files

from fastapi import Response

from bpmnkit import NotFound

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}

VERSIONS = {name: blake2b(content, digest_size=6).hexdigest() for name, content in _FILES.items()}


async def serve(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("there is no such file")
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_FILES[name], headers=headers, media_type=_TYPES[name.rpartition(".")[2]])
