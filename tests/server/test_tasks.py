"""/v1/tasks, the work queue and the event stream."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest
from pydantic import BaseModel

from bpmnkit import Actor
from bpmnkit.server.v1 import events as stream
from bpmnkit.tasks import Command, Policy
from tests.bpmn import line, model, user_task
from tests.server.support import events, filled, review, routes


@pytest.fixture(autouse=True)
def quick_streams(monkeypatch):
    monkeypatch.setattr(stream, "POLL_SECONDS", 0.01)


def ids(answer):
    return [task["id"] for task in answer.json()["data"]]


def test_tasks_are_filtered_and_paged_newest_first(stored_api):
    api = stored_api
    a, b, c = (review(api.engine, who, note) for who, note in (("ann", "a"), ("bob", "b"), ("ann", "c")))
    api.engine.tasks.claim(a.id, "ann")
    api.engine.tasks.complete(b.id)
    assert ids(api.get("/v1/tasks")) == [c.id, b.id, a.id]
    for query, wanted in {
        "status=pending": [c.id],
        "status=claimed&status=completed": [b.id, a.id],
        "assignee=ann": [a.id],
        f"instance_id={b.instance_id}": [b.id],
        "candidate_group=none": [],
        "page=2&page_size=2": [a.id],
    }.items():
        assert ids(api.get(f"/v1/tasks?{query}")) == wanted, query
    page = api.get("/v1/tasks?page_size=1").json()
    assert (page["page"], page["has_more"]) == (1, True)
    assert page["data"][0].items() >= {
        "id": c.id, "name": "Review", "status": "pending", "instance_id": c.instance_id, "element_id": "review",
        "assignee": None, "variables": {"shown": "c"}, "claimed_at": None, "completed_at": None,
        "created_at": c.created_at.isoformat().replace("+00:00", "Z"),
        "due_at": c.due_at.isoformat().replace("+00:00", "Z"),
    }.items()  # fmt: skip


def test_a_bad_query_names_its_field(api):
    for field, value in (("page_size", 201), ("page", 0), ("status", "done"), ("asignee", "ann")):
        answer = api.get("/v1/tasks", params={field: value})
        assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, field)
        assert answer.json()["detail"].startswith(f"{field}: ")
    assert api.get("/v1/tasks/x?deep=1").json()["detail"] == "deep: this is not supported"


def test_a_task_is_claimed_delegated_and_completed(api):
    task = review(api.engine, "ann")
    path, ann, bob = f"/v1/tasks/{task.id}", api.as_user("ann"), api.as_user("bob")
    assert api.post(f"{path}/claim", headers=ann, json={"assignee": "bob"}).status_code == 403
    assert api.post(f"{path}/claim", headers=ann).json()["status"] == "claimed"
    assert api.post(f"{path}/unclaim", headers=ann).json()["status"] == "pending"
    assert api.post(f"{path}/delegate", headers=ann, json={"assignee": "bob"}).json()["owner"] == "ann"
    assert api.post(f"{path}/complete", headers=ann).status_code == 403
    api.post(f"{path}/comments", headers=bob, json={"text": "fine"})
    assert api.post(f"{path}/complete", headers=bob, json={"variables": {"ok": True}}).json()["ended_by"] == "bob"
    assert api.engine.instances.variables(task.instance_id)["ok"] is True
    assert [comment["text"] for comment in api.get(f"{path}/comments").json()["data"]] == ["fine"]
    assert api.get(f"{path}/audit").json()["data"][-1]["action"] == "complete"
    assert [api.post(f"{path}/{action}").status_code for action in ("complete", "cancel")] == [409, 409]


def test_an_api_key_is_refused_only_where_that_can_be_proved(api):
    named = review(api.engine, "ann")
    api.engine.deploy(model(line(user_task("t", 'camunda:candidateUsers="ann" camunda:candidateGroups="staff"'))))
    (grouped,) = api.engine.tasks.list(instance_id=api.engine.start("main").id)
    assert ids(api.get("/v1/tasks?candidate_group=staff")) == [grouped.id]
    assert api.post(f"/v1/tasks/{named.id}/claim").status_code == 400
    assert api.post(f"/v1/tasks/{named.id}/claim", json={"assignee": "eve"}).status_code == 403
    assert api.post(f"/v1/tasks/{grouped.id}/claim", json={"assignee": "eve"}).json()["assignee"] == "eve"
    assert [api.post(f"/v1/tasks/{named.id}/cancel").json()["status"] for _ in range(2)] == ["cancelled"] * 2


def test_of_two_claims_one_gets_a_conflict(stored_api):
    task = review(stored_api.engine, "ann,bob")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda who: stored_api.post(f"/v1/tasks/{task.id}/claim", json={"assignee": who}), ("ann", "bob")
        )
    assert sorted(answer.status_code for answer in answers) == [200, 409]


def test_versions_and_idempotency_keys_are_honoured(api):
    path = f"/v1/tasks/{review(api.engine, 'ann').id}"
    old = api.get(path).headers["etag"]
    new = api.post(f"{path}/claim", json={"assignee": "ann"}, headers={"If-Match": old}).headers["etag"]
    assert api.post(f"{path}/complete", headers={"If-Match": old}).status_code == 409
    assert api.post(f"{path}/complete", headers={"If-Match": "soon"}).status_code == 400
    headers = {"If-Match": f"W/{new}", "Idempotency-Key": "k"}
    first, again, other = (
        api.post(f"{path}/complete", json={"variables": {"n": n}}, headers=headers) for n in (1, 1, 2)
    )
    assert (first.status_code, again.json(), other.status_code) == (200, first.json(), 409)


def test_the_work_queue_has_slas_and_the_callers_actions(api):
    class Approval(BaseModel):
        limit: int

    engine = api.engine
    engine.tasks.set_policy(Policy("heads"))
    engine.tasks.define_contract("review", Command("approve", Approval))
    engine.sla.define("review", within=timedelta(hours=2))
    task, ann, head = review(engine, "ann"), api.as_user("ann"), api.as_user("hal", "heads")
    path = f"/v1/tasks/{task.id}"
    (item,) = api.get("/v1/work-queue", headers=ann).json()["data"]
    assert (item["sla_status"], item["allowed_actions"]) == ("active", engine.tasks.allowed_actions(task, Actor("ann")))
    assert api.post(f"{path}/sla/pause", json={"reason": "waiting"}, headers=ann).status_code == 403
    assert api.post(f"{path}/sla/pause", json={"reason": "waiting"}, headers=head).json()["sla"]["status"] == "paused"
    assert (
        api.post(f"{path}/sla/extend", json={"reason": "r", "by": 60}, headers=head).json()["sla"]["extension"]
        == "PT60S"
    )
    assert api.post(f"{path}/update", json={"priority": 9}, headers=head).json()["priority"] == 9
    assert (
        api.post(f"{path}/reassign", json={"assignee": "ann", "reason": "r"}, headers=head).json()["assignee"] == "ann"
    )
    assert [command["name"] for command in api.get(f"{path}/form", headers=ann).json()["commands"]] == ["approve"]
    assert api.post(f"{path}/complete", headers=ann).status_code == 403
    assert api.post(f"{path}/commands/approve", json={"payload": {}}, headers=ann).status_code == 400
    assert (
        api.post(f"{path}/commands/approve", json={"payload": {"limit": 5}}, headers=ann).json()["command"] == "approve"
    )
    assert ids(api.get("/v1/work-queue", headers=ann)) == []


def test_a_token_reveals_nothing_of_anothers_task(stored_api):
    api = stored_api
    mine, theirs, ann = review(api.engine, "ann", "mine"), review(api.engine, "bob", "theirs"), api.as_user("ann")
    filters = ["", "status=all", "assignee=bob", "candidate_user=bob", f"instance_id={theirs.instance_id}"]
    for query in (*filters, "business_key=key-theirs"):
        for path in ("/v1/tasks", "/v1/work-queue"):
            answer = api.get(f"{path}?{query}", headers=ann)
            assert ids(answer) == ([mine.id] if query in filters[:2] else [])
            assert not answer.json()["has_more"] and "theirs" not in answer.text and "hidden" not in answer.text

    bodies = [
        None,
        {"assignee": "ann", "reason": "r"},
        {"text": "t"},
        {"code": "c"},
        {"reason": "r"},
        {"reason": "r", "by": 1},
    ]
    for method, path in routes(api.app):
        if path.startswith("/v1/tasks/{id}"):
            statuses = set()
            for body in bodies if method == "POST" else [None]:
                hidden, absent = (
                    api.request(method, filled(path.replace("{id}", id), "pause"), headers=ann, json=body)
                    for id in (theirs.id, "absent")
                )
                assert hidden.text.replace(theirs.id, "absent") == absent.text
                statuses.add(hidden.status_code)
            assert 404 in statuses <= {400, 404}, path
    assert api.engine.tasks.get(theirs.id) == theirs


def test_the_stream_follows_only_the_users_own_tasks(stored_api, clock):
    api, engine = stored_api, stored_api.engine
    first, theirs = review(engine, "ann", "first"), review(engine, "bob", "theirs")
    with api.stream("GET", "/v1/events", headers=api.as_user("ann")) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        coming = events(response)
        seen = [next(coming)]
        review(engine, "bob", "theirs-too")
        second = review(engine, "ann", "second")
        seen.append(next(coming))
        engine.instances.cancel(theirs.instance_id)
        engine.instances.cancel(first.instance_id)
        seen.append(next(coming))
        clock.advance(timedelta(hours=2))
        seen.append(next(coming))
    assert (seen[0]["type"], [task["id"] for task in seen[0]["tasks"]]) == ("work.snapshot", [first.id])
    assert [(event["type"], event["task"]["id"]) for event in seen[1:]] == [
        ("task.assigned", second.id), ("task.cancelled", first.id), ("task.overdue", second.id),
    ]  # fmt: skip
    assert "theirs" not in str(seen) and "hidden" not in str(seen)


def test_a_stream_ends_with_its_credential(api):
    with api.stream("GET", "/v1/events", headers=api.as_user("ann")) as response:
        coming = events(response)
        next(coming)
        api.engine.credentials.revoke_tokens()
        review(api.engine, "ann")
        assert list(coming) == []


def test_one_caller_has_only_so_many_streams(api, monkeypatch):
    monkeypatch.setattr(stream, "STREAMS_PER_CALLER", 2)
    with ExitStack() as stack:
        opened = [stack.enter_context(api.stream("GET", "/v1/events", headers=api.as_user(who))) for who in "aaab"]
        assert [response.status_code for response in opened] == [200, 200, 429, 200]


def test_a_due_date_beyond_the_calendar_is_refused(api):
    task = review(api.engine, "ann")
    assert api.post(f"/v1/tasks/{task.id}/update", json={"due_at": "9999-12-31T23:59:59-05:00"}).status_code == 400
    assert ids(api.get("/v1/tasks")) == [task.id]
