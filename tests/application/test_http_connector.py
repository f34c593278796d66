import gzip
import json
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from bpmnkit import ExecutionError, InvalidInput
from bpmnkit.application.http import Allowed
from tests.application.support import variables
from tests.bpmn import line, model
from tests.executor.support import PATIENCE


class Replying(BaseHTTPRequestHandler):
    def reply(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers, body))
        code, headers, chunks = self.server.replies.pop(0)
        self.send_response(code)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(chunk)

    do_GET = do_POST = reply

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Replying) as server:
        server.requests, server.replies, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


def connector(inputs, outputs, id="http-connector", attributes=""):
    parameters = "".join(
        f'<camunda:{side}Parameter name="{name}">${{{value}}}</camunda:{side}Parameter>'
        for side, given in (("input", inputs), ("output", outputs))
        for name, value in given.items()
    )
    inside = f"<camunda:inputOutput>{parameters}</camunda:inputOutput><camunda:connectorId>{id}</camunda:connectorId>"
    body = f"<extensionElements><camunda:connector>{inside}</camunda:connector></extensionElements>"
    return model(line(f'<serviceTask id="call" {attributes}>{body}</serviceTask>'))


def call(engine, others=None, **given):
    outputs = {"code": "statusCode", "text": "response", "heard": "headers"}
    engine.deploy(connector({name: f"given.{name}" for name in given}, outputs))
    return variables(engine, engine.start("main", {"given": given, **(others or {})}))


def test_a_connector_id_names_a_handler(engine):
    engine.deploy(connector({"to": "name"}, {"receipt": "id"}, "mail-send"))
    engine.handler("mail-send")(lambda ctx: {"id": ctx["to"].upper()})
    assert variables(engine, engine.start("main", {"name": "ann"})) == {"name": "ann", "receipt": "ANN"}


def test_a_request_and_its_response(engine, server):
    engine.allow_http(server.url)
    server.replies.append((404, {"Content-Type": "text/plain; charset=latin-1", "X-Id": "7"}, ["nö".encode("latin-1")]))
    got = call(engine, url=f" {server.url}/a?b=1\n", method="post", headers={"X-Key": 5}, payload={"n": "ü"})
    assert (got["code"], got["text"], got["heard"]["X-Id"]) == (404, "nö", "7")
    ((method, path, headers, body),) = server.requests
    assert (method, path, headers["X-Key"], json.loads(body)) == ("POST", "/a?b=1", "5", {"n": "ü"})
    assert (headers["Content-Type"], len(headers["Idempotency-Key"])) == ("application/json", 32)


def test_nothing_but_its_own_inputs_is_sent(memory, server):
    memory.allow_http(server.url)
    server.replies += [(200, {"Set-Cookie": "user=ann"}, [])] * 2
    for _ in range(2):
        call(memory, {"payload": "secret", "method": "POST"}, url=server.url)
    assert [(method, headers["Cookie"], body) for method, _, headers, body in server.requests] == [
        ("GET", None, b"")
    ] * 2


@pytest.mark.parametrize("hosts", [None, (), ("127.0.0.1",)], ids=["by default", "none named", "another port"])
def test_no_other_host_is_called(memory, server, hosts):
    if hosts is not None:
        memory.allow_http(*hosts)
    with pytest.raises(ExecutionError, match=r"engine\.allow_http"):
        call(memory, url=server.url)
    assert server.requests == []


def test_a_redirect_is_followed_to_allowed_hosts_only(memory, server):
    with serving() as other:
        server.replies += [(302, {"Location": f"{other.url}/x?token=secret"}, [])] * 2
        other.replies.append((200, {}, [b"moved"]))
        memory.allow_http(server.url)
        with pytest.raises(ExecutionError, match=f"{other.url} is not among"):
            call(memory, url=server.url)
        assert other.requests == []
        memory.allow_http(server.url, other.url)
        assert call(memory, url=server.url, headers={"Authorization": "Bearer t"})["text"] == "moved"
        assert other.requests[0][2]["Authorization"] is None


def test_redirects_end(memory, server):
    memory.allow_http(server.url)
    server.replies += [(307, {"Location": "/"}, [])] * 6
    with pytest.raises(ExecutionError, match="redirected more than 5"):
        call(memory, url=server.url)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_response_has_a_size_limit(memory, server, pack):
    memory.allow_http(server.url, max_bytes=1000)
    headers = {} if pack is bytes else {"Content-Encoding": "gzip"}
    server.replies += [(200, headers, [pack(b"x" * size)]) for size in (1000, 1001)]
    assert call(memory, url=server.url)["text"] == "x" * 1000
    with pytest.raises(ExecutionError, match="more than 1,000 bytes"):
        call(memory, url=server.url)


def test_a_response_that_trickles_times_out(memory, server):
    over = threading.Event()
    memory.allow_http(server.url, timeout=timedelta(milliseconds=100))
    server.replies.append((200, {}, (b"x" for _ in range(100 * PATIENCE) if not over.wait(0.01))))
    with pytest.raises(ExecutionError, match="Timeout"):
        call(memory, url=server.url)
    over.set()


def test_bad_inputs_are_named(memory, server):
    memory.allow_http(server.url)
    for given, said in [
        ({"method": "GET"}, "needs an input parameter `url`"),
        ({"url": "orders/7"}, "must start with http"),
        ({"url": server.url, "headers": "text"}, "as a map"),
        ({"url": server.url, "headers": {"A": "two\nlines"}}, "'A' holds a line break"),
    ]:
        with pytest.raises(ExecutionError, match=said):
            call(memory, **given)
    assert server.requests == []


@pytest.mark.parametrize(
    ("host", "url", "covered"),
    [
        (" API.example.com/", "https://api.EXAMPLE.com./x", True),
        ("api.example.com", "http://api.example.com:80", True),
        ("api.example.com", "https://api.example.com:8443", False),
        ("api.example.com", "https://api.example.com.example.org", False),
        ("api.example.com", "https://api.example.com@example.org", False),
        ("https://api.example.com", "http://api.example.com", False),
        ("*.example.com:8443", "https://a.b.example.com:8443", True),
        ("*.example.com", "https://example.com", False),
        ("*.example.com", "https://notexample.com", False),
        ("bücher.example", "https://xn--bcher-kva.example", True),
        ("[2001:db8::1]:81", "http://[2001:db8::1]:81", True),
    ],
)
def test_which_urls_a_host_covers(host, url, covered):
    assert Allowed.parse(host).covers(httpx.URL(url)) is covered


@pytest.mark.parametrize("host", ["*", "", "example.com/path", "ftp://example.com", ["example.com"]])
def test_a_bad_host_is_refused(memory, host):
    with pytest.raises(InvalidInput, match="is no host"):
        memory.allow_http(host)
