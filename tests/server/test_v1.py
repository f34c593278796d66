"""/v1 for operators."""

import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.bpmn import flows, job, line, model, service, user_task

PAID = model(
    line('<receiveTask id="paid" messageRef="m"/>', user_task("t")), declarations='<message id="m" name="Paid"/>'
)


def test_models_are_deployed_as_files_or_as_the_body(api):
    files = [("file", (f"{id}.bpmn", model(line(), id=id))) for id in "ab"]
    first, again = (api.post("/v1/deployments", files=files) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 200)
    assert [definition["file"] for definition in first.json()["definitions"]] == ["a.bpmn", "b.bpmn"]
    assert api.post("/v1/deployments", content=PAID, headers={"Content-Type": "text/xml"}).status_code == 201
    source = api.get("/v1/definitions/main/source")
    assert (source.content, source.headers["content-type"]) == (PAID, "application/octet-stream")
    assert [one["process"] for one in api.get("/v1/definitions?process=b").json()["data"]] == ["b"]
    broken = api.post("/v1/deployments", files={"file": ("bad.bpmn", model(flows("a", "b")))})
    assert (broken.status_code, broken.json()["problems"][0]["file"]) == (400, "bad.bpmn")


def test_a_body_is_never_taken_for_a_path(api, tmp_path):
    (path := tmp_path / "local.bpmn").write_bytes(PAID)
    assert api.post("/v1/deployments", content=str(path)).status_code == 400
    assert api.post("/v1/deployments", files={"file": (str(path), b"")}).status_code == 400
    assert api.engine.definitions.list() == []


def test_instances_are_paged_by_cursor(stored_api):
    api = stored_api
    api.engine.deploy(PAID)
    started = [api.post("/v1/instances", json={"process": "main"}).json()["id"] for _ in range(4)]
    first = api.get("/v1/instances?page_size=2&status=active").json()
    second = api.get(f"/v1/instances?page_size=2&after={first['next']}").json()
    assert ([one["id"] for one in first["data"] + second["data"]], second["next"]) == (started[::-1], None)
    assert api.get("/v1/definitions/main/activity").json()["tokens"] == {"paid": 4}


def test_a_start_is_repeated_safely_and_keys_are_each_users_own(api):
    api.engine.deploy(PAID)
    ann, bob = (api.as_user(name, may_start=["main"]) | {"Idempotency-Key": "k"} for name in ("ann", "bob"))
    first, again, other = (
        api.post("/v1/instances", json={"process": "main"}, headers=who).json() for who in (ann, ann, bob)
    )
    assert first == again and other["id"] != first["id"]
    assert api.post("/v1/signals", json={"name": "go"}, headers={"Idempotency-Key": "k"}).status_code == 400


def test_every_kind_of_variable_can_be_read(api):
    api.engine.deploy(PAID)
    given = {"scan": b"\xff\x00", "price": Decimal("1.10"), "at": datetime(2030, 1, 1, tzinfo=UTC), "for": timedelta(1)}
    id = api.engine.start("main", given).id
    api.patch(f"/v1/instances/{id}/variables", json={"variables": {"n": [1]}})
    shown = {"scan": "/wA=", "price": "1.10", "at": "2030-01-01T00:00:00Z", "for": "P1D", "n": [1]}
    assert api.get(f"/v1/instances/{id}/variables").json() == {"variables": shown}
    history = api.get(f"/v1/history?instance_id={id}&type=set").json()["data"]
    assert {event["name"]: event["value"] for event in history} == shown


def test_messages_are_correlated_or_kept(api):
    api.engine.deploy(PAID)
    message = {"name": "Paid", "business_key": "K"}
    assert api.post("/v1/messages", json=message).status_code == 404
    kept = [api.post("/v1/inbox", json=message, headers={"Idempotency-Key": "e1"}).json() for _ in range(2)]
    assert [(one["status"], one["duplicate"]) for one in kept] == [("waiting", False), ("waiting", True)]
    early, late = api.engine.start("main", business_key="K"), api.engine.start("main")
    api.engine.run_until_idle()
    assert [one["instance_id"] for one in api.get("/v1/inbox?status=delivered").json()["data"]] == [early.id]
    assert [one["id"] for one in api.post("/v1/messages", json={"name": "Paid"}).json()["data"]] == [late.id]
    assert api.post("/v1/signals", json={"name": "go"}).json() == {"receivers": 0}


def test_an_instance_is_operated_on_under_the_keys_name(api):
    api.engine.deploy(PAID)
    id = api.engine.start("main").id
    path = f"/v1/instances/{id}"
    assert api.post(f"{path}/suspend", json={"reason": "audit"}).json()["suspended"]
    assert api.post(f"{path}/trigger", json={"element_id": "paid"}).status_code == 409
    assert not api.post(f"{path}/resume").json()["suspended"]
    api.post(f"{path}/trigger", json={"element_id": "paid"})
    api.post(f"{path}/modify", json={"cancel": ["t"], "start_before": ["paid"]})
    assert [wait["element_id"] for wait in api.get(f"{path}/waits").json()["data"]] == ["paid"]
    api.engine.deploy(PAID + b" ")
    assert api.post("/v1/migrations", json={"ids": [id]}).json()["migrated"] == [id]
    assert api.post(f"{path}/cancel").json()["status"] == "cancelled"
    acts = api.get(f"/v1/history?instance_id={id}&type=operation").json()["data"]
    assert (acts[0]["reason"], {act["actor"] for act in acts}) == ("audit", {"test"})
    api.post("/v1/definitions/main/suspend")
    assert api.post("/v1/instances", json={"process": "main"}).status_code == 409
    api.post("/v1/definitions/main/resume")
    assert len(api.get("/v1/history/operations").json()["data"]) == 2


def test_jobs_fail_into_incidents_and_are_retried(api):
    engine, place = api.engine, {"process": "main", "element_id": "book"}
    engine.deploy(model(line(job("book", retry="R1/PT1S"))))
    engine.handler("book")(lambda ctx: 1 / 0)
    engine.start_many("main", [{}, {}])
    one, other = (job["id"] for job in api.get("/v1/jobs").json()["data"])
    assert api.patch(f"/v1/jobs/{one}", json={"priority": 7}).json()["priority"] == 7
    assert [api.post(f"/v1/jobs/{verb}", json=place).json() for verb in ("suspend", "resume")] == [{"count": 2}] * 2
    assert api.post(f"/v1/jobs/{one}/run").status_code == 422
    engine.run_until_idle()
    assert api.get(f"/v1/incidents/{other}").json()["error_type"] == "ZeroDivisionError"
    assert [api.get(path).json()["data"][0]["count"] for path in ("/v1/incidents/groups", "/v1/jobs/stats")] == [2, 2]
    assert 'bpmnkit_incidents{element="book",process="main"} 2.0' in api.get("/metrics").text
    assert api.post(f"/v1/incidents/{one}/retry", json={"retries": 4}).status_code == 204
    assert api.post("/v1/incidents/retry", json=place).json() == {"count": 1}
    assert (api.get(f"/v1/jobs/{one}").json()["retries"], api.get("/v1/incidents").json()["data"]) == (4, [])


def test_an_async_handler_runs_on_the_servers_loop(api):
    @api.app.get("/loop")
    async def loop():
        return id(asyncio.get_running_loop())

    @api.engine.handler("note")
    async def note(ctx):
        return {"loop": await loop()}

    api.engine.deploy(model(line(service("note"))))
    instance = api.post("/v1/instances", json={"process": "main"}).json()
    assert api.engine.instances.variables(instance["id"]) == {"loop": api.get("/loop").json()}


def test_a_second_value_is_refused_unless_the_parameter_takes_several(api):
    api.engine.deploy(PAID, model(line(user_task("t")), id="other"))
    api.engine.start("other")
    assert api.get("/v1/instances?process=other&process=main").json()["detail"] == "process: give it only once"
    assert api.get("/engine-rest/process-instance?businessKey=a&businessKey=b").status_code == 400
    for query in ("process=other&process=other", "status=pending&status=claimed", "type=t&type=u&page=1"):
        assert len(api.get(f"/v1/tasks?{query}").json()["data"]) == 1, query


def test_the_plus_of_an_offset_needs_no_escape(api):
    api.engine.deploy(PAID)
    local = api.engine.start("main").started_at.replace(tzinfo=None).isoformat()
    assert len(api.get(f"/v1/instances?started_after={local}+02:00").json()["data"]) == 1
    assert api.get(f"/v1/instances?started_before={local}+02:00").json()["data"] == []
    assert api.get("/v1/tasks?due_after=2030-01-01T00:00+02:00").status_code == 200
