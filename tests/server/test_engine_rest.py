"""/engine-rest, beyond what the clients' own tests reach."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bpmnkit.server.camunda.variables import Variables, typed_values
from bpmnkit.server.routing import to_json
from tests.bpmn import flows, job, line, model, user_task
from tests.server.support import SHIP, serving

TASKS = "/engine-rest/external-task"
read_variables = TypeAdapter(Variables).validate_json


def fetch(api, worker="w", timeout=30, wait=0, **topic):
    topics = [{"topicName": "ship", "lockDuration": 60_000, **topic}]
    body = {"workerId": worker, "maxTasks": 1, "asyncResponseTimeout": wait, "topics": topics}
    return api.post(f"{TASKS}/fetchAndLock", json=body, timeout=timeout)


def polls(api):
    return sum(map(len, tuple(api.app.state.site.lines.values())))


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_camunda_modeler_connects_deploys_and_starts(api):
    api.headers.update({"Origin": "file://", "Sec-Fetch-Site": "cross-site"})
    api.auth = ("modeler", api.key)
    fields = {"deployment-name": "ship", "deployment-source": "Camunda Modeler", "enable-duplicate-filtering": "true"}
    files = {"ship.bpmn": ("ship.bpmn", SHIP, "text/xml")}
    assert api.get("/engine-rest/deployment?maxResults=0").json() == []
    assert api.get("/engine-rest/version").json()["version"].startswith("7.")
    assert api.get("/engine-rest/engine").json() == [{"name": "default"}]
    first, again = (api.post("/engine-rest/deployment/create", data=fields, files=files).json() for _ in range(2))
    (definition,) = first["deployedProcessDefinitions"].values()
    assert (again, definition["key"], definition["resource"]) == (first, "shipping", "ship.bpmn")
    assert [deployment["id"] for deployment in api.get("/engine-rest/deployment").json()] == [first["id"]]
    instance = api.post(f"/engine-rest/process-definition/{definition['id']}/start", json={"businessKey": ""}).json()
    assert api.get(f"/engine-rest/process-instance/{instance['id']}").json() == instance
    assert (instance["definitionId"], instance["businessKey"], instance["ended"]) == (definition["id"], None, False)
    broken = api.post("/engine-rest/deployment/create", files={"a.bpmn": ("a.bpmn", model(flows("a", "b")))})
    assert (broken.status_code, broken.json()["message"][:7]) == (400, "a.bpmn:")


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_a_definitions_xml_is_read_in_its_own_encoding(api, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + model(line(user_task("t", 'name="Prüfen"'))).decode()
    api.engine.deploy(text.encode(encoding))
    assert api.get("/engine-rest/process-definition/key/main/xml").json()["bpmn20Xml"] == text


def test_what_is_not_supported_is_refused_by_name(api):
    api.engine.deploy(SHIP)
    start, files = "/engine-rest/process-definition/key/shipping/start", {"a": ("a.bpmn", SHIP)}
    transient = {"variables": {"pin": {"value": 1, "valueInfo": {"transient": True}}}}
    for name, answer in {
        "tenantIdIn": fetch(api, tenantIdIn=["t"]),
        "colour": fetch(api, colour="red"),
        "incidentId": api.get("/engine-rest/process-instance?incidentId=1"),
        "sortBy": api.get("/engine-rest/job?sortBy=tenantId"),
        "skipIoMappings": api.post(start, json={"skipIoMappings": True}),
        "transient": api.post(start, json=transient),
        "tenant-id": api.post("/engine-rest/deployment/create", data={"tenant-id": "t"}, files=files),
        "leave out a.form": api.post("/engine-rest/deployment/create", files=files | {"b": ("a.form", b"{}")}),
    }.items():
        assert (answer.status_code, answer.json()["type"]) == (400, "InvalidRequestException")
        assert name in answer.json()["message"]
    assert api.engine.instances.count() == 0
    assert "/v1/tasks" in api.get("/engine-rest/task").json()["message"]
    assert fetch(api, tenantIdIn=None, withoutTenantId=True, businessKey=None, processVariables={}).json() == []


_scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)
_moments = st.datetimes(timezones=st.just(UTC)).map(lambda moment: moment.replace(microsecond=5000))
_data = st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5)


@given(
    _data | _moments | st.binary() | st.decimals(allow_nan=False, allow_infinity=False) | st.just(-math.inf),
    st.booleans(),
)
def test_a_variable_that_a_worker_sends_back_is_unchanged(value, deserialized):
    back = read_variables(to_json(typed_values({"x": value}, deserialized)))["x"]
    assert back == value and isinstance(back, type(value))


def test_typed_variables_are_read_as_camunda_reads_them(api):
    api.engine.deploy(SHIP)

    def start(**typed):
        body = {"variables": {"x": typed}, "withVariablesInReturn": True}
        return api.post("/engine-rest/process-definition/key/shipping/start", json=body)

    for type, sent, kept in (
        ("Integer", "5", 5), ("double", 2, 2.0), ("Boolean", "true", True), ("String", 7, "7"), ("Long", None, None),
        ("Json", '{"a": [1]}', {"a": [1]}),
        ("Date", "2030-03-01T12:00:00.000+0100", datetime(2030, 3, 1, 11, tzinfo=UTC)),
    ):  # fmt: skip
        value = api.engine.instances.variables(start(type=type, value=sent).json()["id"])["x"]
        assert value == kept and isinstance(value, kept.__class__)
    for type, sent in (("Integer", 1.5), ("Date", "2030-03-01T12:00:00"), ("Json", "{"), ("Bytes", "?"), ("Money", 1)):
        assert start(type=type, value=sent).json()["message"].startswith("variables.x: ")
    java = {"serializationDataFormat": "application/x-java-serialized-object"}
    assert start(type="Object", value="rO0=", valueInfo=java).status_code == 400
    assert start(value=2**40).json()["variables"] == {"x": {"type": "Long", "value": 2**40, "valueInfo": {}}}
    never = "9999-12-31T23:59:59.000-0500"
    assert start(type="Date", value=never).json()["variables"]["x"]["value"] == never
    id = api.engine.start("shipping", {"day": date(2030, 3, 1), "price": Decimal("1.10")}).id
    shown = api.get(f"/engine-rest/process-instance/{id}/variables").json()
    assert (shown["day"]["value"], shown["price"]["value"]) == ("2030-03-01", "1.10")


def test_fetching_honours_its_filters(stored_api):
    api, engine = stored_api, stored_api.engine
    (definition,) = engine.deploy(SHIP).definitions
    engine.start_many("shipping", [{"n": n, "to": "Oslo"} for n in range(120)])
    wanted = engine.start("shipping", {"n": 200, "to": "Rome"}, business_key="K")
    for topic in (
        {"businessKey": "other"}, {"processDefinitionKey": "other"}, {"processDefinitionIdIn": ["other"]},
        {"processDefinitionKey": "shipping", "processDefinitionKeyIn": ["other"]}, {"processDefinitionVersionTag": "9"},
        {"processVariables": {"n": 200, "to": "Oslo"}},
    ):  # fmt: skip
        assert fetch(api, **topic).json() == [], topic
    answer = fetch(api, processVariables={"n": 200}, processDefinitionId=definition.id, variables=["to"])
    (task,) = answer.json()
    assert answer.headers["content-type"] == "application/json"
    assert (task["processInstanceId"], task["businessKey"], list(task["variables"])) == (wanted.id, "K", ["to"])


def test_locks_failures_and_retries(stored_api, clock):
    api = stored_api
    api.engine.deploy(SHIP)
    instance = api.engine.start("shipping")
    path = f"{TASKS}/{fetch(api).json()[0]['id']}"
    assert api.post(f"{path}/complete", json={"workerId": "other"}).status_code == 400
    assert api.post(f"{path}/unlock").status_code == 204
    assert api.post(f"{path}/lock", json={"workerId": "w", "lockDuration": 1000}).status_code == 204
    api.post(f"{path}/failure", json={"workerId": "w", "retries": 3, "retryTimeout": 5000, "errorDetails": "deep"})
    assert (fetch(api).json(), api.get(f"{path}/errorDetails").text) == ([], "deep")
    clock.advance(timedelta(seconds=5))
    assert fetch(api).json()[0]["retries"] == 3
    api.post(f"{path}/failure", json={"workerId": "w"})
    assert [task["retries"] for task in api.get(f"{TASKS}?noRetriesLeft=true").json()] == [0]
    assert api.put(f"{path}/retries", json={"retries": 1}).status_code == 204
    assert fetch(api).json()[0]["retries"] == 1
    assert [api.post(f"{path}/complete", json={"workerId": "w"}).status_code for _ in range(2)] == [204, 404]
    assert api.get(f"/engine-rest/process-instance/{instance.id}").status_code == 404


def test_lists_are_sorted_and_paged(api):
    api.engine.deploy(SHIP)
    for key in "bdac":
        api.engine.start("shipping", business_key=key)

    def keys(query):
        return "".join(one["businessKey"] for one in api.get(f"/engine-rest/process-instance?{query}").json())

    assert keys("firstResult=1&maxResults=2") == "da"
    assert keys("sortBy=instanceId&sortOrder=desc&maxResults=3") == "cad"
    assert keys("sortBy=businessKey&sortOrder=desc&firstResult=1&maxResults=2") == "cb"
    assert api.get("/engine-rest/process-instance/count?businessKey=a").json() == {"count": 1}


def test_counts_follow_their_filters(stored_api):
    api, engine = stored_api, stored_api.engine
    engine.deploy(SHIP, model(line(job("book"))))
    engine.start_many("shipping", [{}] * 3)
    engine.start_many("main", [{}] * 2)
    api.post(f"{TASKS}/{fetch(api).json()[0]['id']}/failure", json={"workerId": "w"})
    fetch(api, "other")
    counts = {
        "external-task/count?topicName=ship": 3, "external-task/count?locked=true": 1,
        "external-task/count?notLocked=true&withRetriesLeft=true&active=true": 1, "external-task/count?locked=false": 3,
        "external-task/count?workerId=other": 1, "external-task/count?suspended=true": 0,
        "job/count?withRetriesLeft=true&active=true": 2, "job/count?withException=true": 0,
        "external-task/count?maxResults=1": 3, "job/count?firstResult=1": 2, "process-definition/count?maxResults=0": 2,
        "process-definition/count": 2, "process-definition/count?key=main": 1, "process-definition/count?name=x": 0,
    }  # fmt: skip
    assert {query: api.get(f"/engine-rest/{query}").json()["count"] for query in counts} == counts


def test_a_worker_may_ask_for_any_number_of_tasks(api):
    api.engine.deploy(SHIP)
    api.engine.start("shipping")
    body = {"workerId": "w", "maxTasks": 2**31 - 1, "topics": [{"topicName": "ship", "lockDuration": 1}]}
    assert len(api.post(f"{TASKS}/fetchAndLock", json=body).json()) == 1


def test_a_message_starts_an_instance_or_is_refused(api):
    start = '<startEvent id="s"><messageEventDefinition messageRef="m"/></startEvent>'
    api.engine.deploy(model(start, user_task("t"), flows("s", "t"), declarations='<message id="m" name="Order"/>'))
    (result,) = api.post("/engine-rest/message", json={"messageName": "Order", "resultEnabled": True}).json()
    assert (result["resultType"], result["processInstance"]["definitionKey"]) == ("ProcessDefinition", "main")
    assert [api.post("/engine-rest/message", json={"messageName": n}).status_code for n in ("Order", "No")] == [
        204,
        400,
    ]


def test_long_polls_hold_no_thread_and_each_task_goes_to_one(stored_api):
    api, count = stored_api, 45  # more than the server has threads
    api.engine.deploy(SHIP)
    with ThreadPoolExecutor(count) as pool:
        waiting = [pool.submit(fetch, api, f"w{n}", wait=25_000) for n in range(count)]
        until(lambda: polls(api) == count)
        assert api.get("/v1/health").json() == {"status": "ok"}
        started = api.engine.start_many("shipping", [{}] * count)
        fetched = [task["processInstanceId"] for poll in waiting for task in poll.result().json()]
    assert sorted(fetched) == [instance.id for instance in started]
    assert fetch(api, wait=30).json() == []


def test_a_worker_that_left_gets_no_task(api, monkeypatch):
    api.engine.deploy(SHIP)
    external, left, calls = api.engine.external, threading.Event(), []
    fetch_and_lock = external.fetch_and_lock

    def slow(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:  # the first of the long poll
            left.wait(20)
            api.engine.start("shipping")
        return fetch_and_lock(*arguments, **options)

    monkeypatch.setattr(external, "fetch_and_lock", slow)
    with pytest.raises(httpx.ReadTimeout):
        fetch(api, "gone", timeout=0.2, wait=25_000)
    until(lambda: any(line[0].abandoned for line in api.app.state.site.lines.values()))
    left.set()
    assert fetch(api, "next", wait=20_000).json()[0]["workerId"] == "next"


def test_stopping_answers_long_polls(memory):
    with ThreadPoolExecutor() as pool, httpx.Client(verify=False, trust_env=False) as worker:
        with serving(memory) as api:
            worker.base_url, worker.headers = api.base_url, api.headers
            poll = pool.submit(fetch, worker, wait=600_000)
            until(lambda: polls(api))
        assert poll.result().json() == []
