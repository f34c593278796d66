"""Camunda's `http-connector`, for the hosts that the application allows."""

import re
import ssl
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from time import monotonic
from typing import Any, NamedTuple, TypedDict

from msgspec import json

from bpmnkit.checks import check_count
from bpmnkit.errors import DoNotRetry, InvalidInput
from bpmnkit.expressions import to_text
from bpmnkit.runtime.context import Context

try:
    import httpx
except ImportError as error:
    raise InvalidInput("http-connector needs an extra (pip install 'bpmnkit[http]')") from error

NAME = "http-connector"
REDIRECTS = 5

_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"(?:(https?)://)?(\*\.)?([\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?/?")


class ClientOptions(TypedDict, total=False):
    """Passed on to `httpx.Client`."""

    verify: ssl.SSLContext
    proxy: str


class Allowed(NamedTuple):
    scheme: str | None
    host: str
    port: int | None  # None is the scheme's own
    below: bool  # any subdomain of the host, in place of the host

    @classmethod
    def parse(cls, text: str) -> "Allowed":
        found = _HOST.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if found is None:
            raise InvalidInput(f"{text!r} is no host; write it like api.example.com or https://*.example.com:8443")
        scheme, below, host, port = found.groups()
        return cls(scheme, _host(httpx.URL(f"http://{host}")), int(port) if port else None, bool(below))

    def covers(self, url: httpx.URL) -> bool:
        usual = _PORTS[url.scheme]
        named = _host(url).endswith(f".{self.host}") if self.below else _host(url) == self.host
        return named and self.scheme in (None, url.scheme) and (self.port or usual) == (url.port or usual)


class HttpConnector:
    """Reads `url`, `method`, `headers` and `payload`; gives `statusCode`, `headers` and `response`."""

    def __init__(self, hosts: Iterable[str], seconds: float, max_bytes: int, options: ClientOptions) -> None:
        check_count("max_bytes", max_bytes)
        self._allowed = [Allowed.parse(host) for host in hosts]
        self._seconds = seconds
        self._max_bytes = max_bytes
        self._options: dict[str, Any] = {"verify": httpx.create_ssl_context(), **options}

    def __call__(self, ctx: Context) -> dict[str, Any]:
        deadline = monotonic() + self._seconds
        # A client for each call, so that no cookie passes from one instance to another.
        with httpx.Client(timeout=self._seconds, trust_env=False, **self._options) as client:
            request = _request(client, ctx)
            for _ in range(REDIRECTS + 1):
                self._check(request.url)
                with closing(client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        text = self._body(response, deadline).decode(response.encoding or "utf-8", "replace")
                        return {"statusCode": response.status_code, "headers": _headers(response), "response": text}
                    request = response.next_request
        raise DoNotRetry(f"the request was redirected more than {REDIRECTS} times")

    def _check(self, url: httpx.URL) -> None:
        if url.scheme not in _PORTS or not url.host:
            raise DoNotRetry("the url must start with http:// or https:// and a host")
        if not any(allowed.covers(url) for allowed in self._allowed):
            origin = f"{url.scheme}://{url.netloc.decode()}"  # the rest may hold secrets
            raise DoNotRetry(f"{origin} is not among the hosts of engine.allow_http(...)")

    def _body(self, response: httpx.Response, deadline: float) -> bytes:
        body = bytearray()
        for chunk in response.iter_raw():
            body += chunk
            self._check_size(body)
            if monotonic() > deadline:  # its step has stopped waiting, and this ends its thread
                raise httpx.ReadTimeout("the response took too long")
        return self._inflate(bytes(body)) if body and _is_compressed(response) else bytes(body)

    def _inflate(self, packed: bytes) -> bytes:
        """httpx would inflate without a bound."""
        inflater = zlib.decompressobj(zlib.MAX_WBITS + 32)
        body = inflater.decompress(packed, self._max_bytes + 1)
        self._check_size(body)
        if not inflater.eof:
            raise httpx.DecodingError("the compressed response is cut short")
        return body

    def _check_size(self, body: bytes | bytearray) -> None:
        if len(body) > self._max_bytes:
            raise DoNotRetry(f"the response has more than {self._max_bytes:,} bytes, the max_bytes of allow_http")


def _request(client: httpx.Client, ctx: Context) -> httpx.Request:
    # Only the connector's own inputs: a process variable that happens to be called `payload` is not for sending.
    given = {name: ctx[name] for name in ctx._execution.variables if ctx[name] is not None}
    if "url" not in given or not isinstance(given.get("headers", {}), Mapping):
        raise DoNotRetry(f"{NAME} needs an input parameter `url`, and takes `headers` as a map")
    method = to_text(given.get("method", "GET")).strip().upper()
    content, kind = _content(given.get("payload"))
    headers = httpx.Headers({"Accept-Encoding": "gzip", **kind}, encoding="utf-8")
    if method not in ("GET", "HEAD", "OPTIONS"):
        headers["Idempotency-Key"] = ctx.idempotency_key
    for name, value in given.get("headers", {}).items():
        if value is not None:
            headers[name.strip()] = _header_value(name, value)
    try:
        return client.build_request(method, to_text(given["url"]).strip(), headers=headers, content=content)
    except httpx.InvalidURL as error:
        raise DoNotRetry(f"the url cannot be read: {error}") from None


def _content(payload: Any) -> tuple[str | bytes | None, dict[str, str]]:
    if isinstance(payload, str | bytes | None):
        return payload, {}
    return json.encode(payload), {"Content-Type": "application/json"}


def _header_value(name: str, value: Any) -> str:
    text = to_text(value).strip()
    if not text.isprintable():
        raise DoNotRetry(f"the header {name!r} holds a line break or another control character")
    return text


def _headers(response: httpx.Response) -> dict[str, str]:
    """Spelt as the server spelt them, which is how models look them up."""
    names = (name.decode("latin-1") for name, _ in response.headers.raw)
    return {name: response.headers[name] for name in names}


def _is_compressed(response: httpx.Response) -> bool:
    encoding = response.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise DoNotRetry(f"the response is encoded as {encoding}, and only gzip and deflate can be read")
    return encoding in ("gzip", "x-gzip", "deflate")


def _host(url: httpx.URL) -> str:
    return url.raw_host.decode().lower().rstrip(".")
