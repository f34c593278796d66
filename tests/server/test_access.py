"""Credentials, cookies and the limits at the door."""

from datetime import timedelta

import httpx
import jwt
import pytest
from fastapi import FastAPI

from bpmnkit import Actor, Engine
from bpmnkit.server import Principal, auth, create_app, hosting
from bpmnkit.services.credentials import Credentials
from tests.bpmn import line, model, service
from tests.server.support import filled, review, routes, serving

OPEN = {"/enter", "/console/sign-in", "/console/static/{name}"}
FOR_USERS = ("/v1/tasks", "/v1/work-queue", "/v1/events", "/v1/me", "/v1/openapi.json", "/openapi.json")


def wrong_credentials(engine, clock):
    credentials, alice = engine.credentials, Actor("alice")
    revoked = credentials.create_key("old")
    credentials.revoke_key(revoked.id)
    expired = credentials.create_token(alice, ttl=timedelta(minutes=1))
    clock.advance(timedelta(minutes=2))
    with Engine(clock=clock) as other:
        foreign = other.credentials.create_token(alice)
    unsigned = jwt.encode(jwt.decode(foreign, options={"verify_signature": False}), None, "none")
    return [
        {},
        {"X-API-Key": "bpk_wrong"},
        {"X-API-Key": revoked.secret},
        {"Authorization": "Basic ZGVtbzpkZW1v"},
        {"Cookie": f"{auth.COOKIE}=bps_wrong"},
        *({"Authorization": f"Bearer {token}"} for token in (expired, foreign, unsigned)),
    ]


def test_every_route_refuses_a_missing_or_wrong_credential(api, clock):
    guarded = [(method, path) for method, path in routes(api.app) if path not in OPEN]
    assert {path.split("/")[1] for _, path in guarded} >= {"v1", "engine-rest", "console", "health", "metrics"}
    with api.bare() as bare:
        answers = {
            (method, path, bare.request(method, filled(path), headers=headers, content=b"{").status_code)
            for headers in wrong_credentials(api.engine, clock)
            for method, path in guarded
        }
        assert {answer for answer in answers if answer[2] != 401} == set()
        assert bare.get("/enter", params={"code": api.key}).status_code == 401


def test_a_user_reaches_no_operators_route(api):
    alice = api.as_user("alice", "admins")
    closed = [
        (method, path)
        for method, path in routes(api.app)
        if path.startswith(("/v1", "/engine-rest", "/health", "/metrics")) and not path.startswith(FOR_USERS)
    ]
    body = {"process": "main"}
    answers = {route: api.request(route[0], filled(route[1]), headers=alice, json=body).status_code for route in closed}
    assert len(answers) > 50
    assert {route: status for route, status in answers.items() if status != 403} == {}


def test_a_key_is_taken_in_three_ways_and_stored_as_a_digest(stored_api):
    key = stored_api.key
    with stored_api.bare() as bare:
        assert bare.get("/v1/me", headers={"X-API-Key": key}).json()["operator"]
        assert bare.get("/v1/me", headers={"Authorization": f"bearer  {key}"}).json()["name"] == "test"
        assert bare.get("/v1/me", auth=("anyone", key)).status_code == 200
    with stored_api.engine._store.db.pool.engine.connect() as connection:
        assert key not in str(connection.exec_driver_sql("SELECT * FROM bpmnkit_api_keys").all())


def test_keys_and_tokens_are_made_and_revoked(stored_api):
    api = stored_api
    key = api.post("/v1/keys", json={"name": "ci"}).json()
    token = api.post("/v1/tokens", json={"user": "ann", "groups": ["a"], "ttl": "PT5M"}).json()["token"]
    assert [api.get("/v1/me", headers={"X-API-Key": one}).json()["name"] for one in (key["secret"], token)] == [
        "ci",
        "ann",
    ]
    assert key["secret"] not in api.get("/v1/keys").text
    assert [api.delete(path).status_code for path in (f"/v1/keys/{key['id']}", "/v1/tokens")] == [204, 204]
    assert [api.get("/v1/me", headers={"X-API-Key": one}).status_code for one in (key["secret"], token)] == [401, 401]


def test_one_caller_renews_the_trust_in_a_key_and_a_revocation_elsewhere_ends_it(memory, monkeypatch):
    ours, theirs, now = memory.credentials, Credentials(memory._store), 0
    monkeypatch.setattr("bpmnkit.services.credentials.monotonic", lambda: now)
    key = ours.create_key("worker")
    operator = ours.verify(key.secret)
    now = 1.5
    assert [ours.recall(key.secret) for _ in range(3)] == [None, operator, operator]
    assert ours.verify(key.secret) == operator
    theirs.revoke_key(key.id)
    now = 2.2
    assert ours.recall(key.secret) == operator
    now = 3.5
    assert [ours.recall(key.secret), ours.recall(key.secret), ours.verify(key.secret)] == [None] * 3


def test_a_user_starts_only_what_their_token_allows(api):
    api.engine.deploy(model(line(), id="a"), model(line(), id="b"))
    alice = api.as_user("alice", may_start=["a"])
    assert api.post("/v1/instances", json={"process": "a"}, headers=alice).json()["started_by"] == "alice"
    for body in ({"process": "b"}, {"process": "absent"}, {"process": "a", "before": ["end"]}):
        assert api.post("/v1/instances", json=body, headers=alice).status_code == 403
    assert api.engine.instances.count() == 1


def test_a_sign_in_link_works_once_and_its_cookie_needs_the_csrf_token(api):
    link, signal = auth.sign_in_link(api.engine, api.url, api.key), {"name": "go"}
    with api.bare() as browser, api.bare() as late:
        cookie = browser.get(link).headers["set-cookie"].lower()
        assert "httponly" in cookie and "samesite=lax" in cookie
        assert late.get(link).status_code == 401
        assert browser.get("/v1/me").json()["operator"]
        assert browser.post("/v1/signals", json=signal).status_code == 403
        token = {auth.CSRF_HEADER: browser.get("/v1/me").json()["csrf_token"]}
        assert browser.post("/v1/signals", json=signal, headers=token).status_code == 200
        foreign = token | {"Origin": "https://elsewhere.example"}
        assert browser.post("/v1/signals", json=signal, headers=foreign).status_code == 403


def test_a_session_ends_with_its_key_or_token(engine, clock):
    credentials = engine.credentials
    key, token = credentials.create_key("k"), credentials.create_token(Actor("ann"), ttl=timedelta(minutes=5))
    sessions = [credentials.open_session(secret) for secret in (key.secret, token)]
    assert [credentials.verify(session).name for session in sessions] == ["k", "ann"]
    credentials.revoke_key(key.id)
    clock.advance(timedelta(minutes=6))
    assert [credentials.recall(session) or credentials.verify(session) for session in sessions] == [None, None]


def test_the_app_mounts_in_a_host_that_knows_its_own_users(memory):
    def authenticate(request):
        name = request.headers.get("x-user")
        return Principal(None) if name == "root" else name and Actor(name)

    task, host = review(memory, "alice"), FastAPI()
    host.mount("/flow", create_app(memory, authenticate=authenticate))
    with hosting.running(host) as url, httpx.Client(base_url=f"{url}/flow", trust_env=False) as client:
        alice, root = {"X-User": "alice"}, {"X-User": "root"}
        assert client.get("/v1/tasks").status_code == 401
        assert [one["id"] for one in client.get("/v1/tasks", headers=alice).json()["data"]] == [task.id]
        assert client.get("/v1/instances", headers=alice).status_code == 403
        assert client.get("/v1/openapi.json", headers=root).json()["servers"] == [{"url": "/flow"}]
        assert client.get("/engine-rest/job/x", headers=root).json()["type"] == "RestException"
        fetched = client.post("/engine-rest/external-task/fetchAndLock", headers=root, json={"workerId": "w"})
        assert fetched.json()["message"] == "maxTasks: Field required"
        foreign = alice | {"Origin": "https://elsewhere.example"}
        assert client.post(f"/v1/tasks/{task.id}/claim", headers=foreign).status_code == 403
        assert client.post(f"/v1/tasks/{task.id}/claim", headers=alice).status_code == 200


def test_bodies_and_host_names_are_limited(memory):
    with serving(memory, max_body_bytes=1000, allowed_hosts=["127.0.0.1"]) as api:
        body, headers = b'{"name": "%s"}' % (b"x" * 2000), {"Content-Type": "application/json"}
        for content in (body, iter([body[:900], body[900:]])):
            answer = api.post("/v1/signals", content=content, headers=headers)
            assert (answer.status_code, answer.headers["content-type"]) == (413, "application/problem+json")
        assert api.get("/v1/me", headers={"Host": "elsewhere.example"}).status_code == 400


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b'{"name": "\xff"}', b'{"name": "\\ud800"}', b"[]", b""], ids=range(6)
)
def test_a_bad_body_is_a_problem(api, body):
    answer = api.post("/v1/signals", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json()["status"], answer.json()["title"]) == (400, 400, "Bad Request")


def test_an_unreadable_body_is_refused_with_the_cause(api):
    for body, cause in {
        b'{"name": }': "(character 9)", b"[" * 100_000: "nested too deeply", b'{"name": "\xfc"}': "not UTF-8",
        b"9" * 5000: "digits",
    }.items():  # fmt: skip
        answer = api.post("/v1/signals", content=body, headers={"Content-Type": "application/json"})
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text


def test_a_key_and_a_token_need_a_name(api):
    assert api.post("/v1/keys", json={"name": " "}).status_code == 400
    assert api.post("/v1/tokens", json={"user": ""}).json()["errors"][0]["field"] == "user"


def test_only_operators_learn_why_a_handler_failed(api):
    api.engine.deploy(model(line(service("charge"))))
    api.engine.handler("charge")(lambda ctx: int("card-4242"))
    operator = api.post("/v1/instances", json={"process": "main"})
    user = api.post("/v1/instances", json={"process": "main"}, headers=api.as_user("ann", may_start=["main"]))
    assert (operator.status_code, user.status_code) == (422, 422)
    assert "card-4242" in operator.text and "Traceback" not in operator.text and "card-4242" not in user.text


def test_a_fault_of_the_server_shows_nothing(api, monkeypatch):
    monkeypatch.setattr(api.engine, "signal", lambda *_: int("secret"))
    answer = api.post("/v1/signals", json={"name": "go"})
    assert (answer.status_code, answer.json()["detail"]) == (500, "the server failed; its log has the cause")
