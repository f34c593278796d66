"""Task events as HTTP posts, signed as the Standard Webhooks specification says."""

import binascii
import hmac
import time
from base64 import b64decode, b64encode

from bpmnkit.errors import InvalidInput
from bpmnkit.tasks.records import TaskEvent

SECONDS = 15
SHORTEST_KEY = 16


class Undelivered(Exception):
    """Its text leaves out the URL, which may hold a token and would be stored with the incident."""


class Webhook:
    def __init__(self, url: str, secret: str) -> None:
        try:
            import httpx
        except ImportError as error:
            raise InvalidInput("webhooks need the `http` extra of bpmnkit") from error
        if not url.strip().lower().startswith(("https://", "http://")):
            raise InvalidInput("a webhook's URL must begin with https:// or http://")
        self._url, self._key = url.strip(), _key(secret.strip())
        self._tls = httpx.create_ssl_context()  # loading the certificates takes longer than a post

    def __call__(self, event: TaskEvent) -> None:
        import httpx

        body = event.model_dump_json().encode()
        headers = self._headers(event.id, body)
        with httpx.stream("POST", self._url, content=body, headers=headers, timeout=SECONDS, verify=self._tls) as reply:
            if not reply.is_success:
                raise Undelivered(f"the endpoint answered {reply.status_code}")

    def _headers(self, id: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))  # not the engine's clock: the receiver holds it against its own
        signature = b64encode(hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")).decode()
        return {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature}",
        }


def _key(secret: str) -> bytes:
    """The specification writes a key as `whsec_` and base64. Other text is the key itself."""
    encoded = secret.removeprefix("whsec_")
    try:
        key = secret.encode() if encoded == secret else b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except binascii.Error:
        raise InvalidInput("after whsec_, a webhook's secret must be base64") from None
    if len(key) < SHORTEST_KEY:
        raise InvalidInput(f"a webhook's secret must have at least {SHORTEST_KEY} bytes")
    return key
