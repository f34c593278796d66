from datetime import UTC, datetime, timedelta
from decimal import Decimal

from hypothesis import example, given, settings
from hypothesis import strategies as st

from bpmnkit import Engine
from bpmnkit.server import create_app
from tests.bpmn import line, model, user_task
from tests.console.support import Visitor, credential, deploy_charging, review, start_task

KEYS = "//tbody/tr/th"


def badges(page):
    found = page.root.xpath("//*[contains(@class, 'bpmn-badge')]")
    return {(one.get("class").split()[1], one.get("data-for")): one.findtext("text") for one in found}


def states(page, id):
    return set(page.root.xpath("//*[@data-id=$id]/@class", id=id)[0].split()) & {"visited", "active"}


def fail(engine, **variables):
    deploy_charging(engine)
    instance = engine.start("charging", variables, business_key=variables.get("key"))
    engine.run_until_idle()
    return instance


def test_an_empty_store_says_so(visit):
    operator = visit()
    for path, words in {"/processes": "Nothing is deployed", "/instances": "No instances", "/incidents": "No"}.items():
        assert operator.open(path).texts("//*[@class='empty']")[0].startswith(words)


def test_a_definition_counts_tokens_and_incidents_on_its_diagram(engine, visit_stored):
    fail(engine), fail(engine)
    engine.start("charging")
    overview = visit_stored().open("/processes")
    assert overview.texts("//*[@class='stats']//b") == ["3", "2", "0", "0"]
    page = overview.follow("charging")
    assert badges(page) == {("tokens", "charge"): "3", ("incidents", "charge"): "2"}
    assert len(page.follow("Charge").texts(KEYS)) == 3


def test_each_version_has_its_own_counts_and_can_be_suspended(memory, visit):
    for id, count in (("old", 2), ("new", 1)):
        memory.deploy(model(line(user_task(id))))
        memory.start_many("main", [{}] * count)
    page = visit().open("/processes/main")
    assert badges(page) == {("tokens", "new"): "1"}
    page = page.follow("Version 1").submit("Suspend")
    assert badges(page) == {("tokens", "old"): "2"}
    assert [one.suspended for one in memory.definitions.list()] == [True, False]
    page.submit("Resume")
    assert [one.suspended for one in memory.definitions.list()] == [False, False]


def test_instances_are_filtered(engine, visit_stored):
    engine.deploy(review())
    fail(engine, key="stuck")
    paused = engine.start("main", {"zip": "01067", "sum": Decimal("9.90")}, business_key="paused")
    engine.instances.suspend(paused.id)
    engine.instances.cancel(engine.start("main", business_key="gone").id)
    page = visit_stored().open("/instances")
    assert page.texts("//tbody/tr/td[2]") == ["Cancelled", "Suspended", "Active Incident"]
    for typed, keys in (
        ({"process": "main"}, ["gone", "paused"]), ({"status": "active"}, ["paused", "stuck"]),
        ({"status": "incident"}, ["stuck"]), ({"status": "suspended"}, ["paused"]),
        ({"business_key": " gone "}, ["gone"]), ({"variable": "zip", "value": "01067"}, ["paused"]),
        ({"variable": "sum", "value": "9.9"}, ["paused"]), ({"process": "main", "status": "incident"}, []),
    ):  # fmt: skip
        found = page.submit("Filter", typed)
        assert (found.texts(KEYS), found.values("Filter").items() >= typed.items()) == (keys, True)
    assert page.submit("Filter", {"business_key": paused.id}).path == f"/console/instances/{paused.id}"


def test_paging_keeps_the_filters(memory, visit):
    memory.deploy(review())
    made = memory.start_many("main", [{"odd": number % 2 == 1} for number in range(120)])
    first = visit().open("/instances", variable="odd", value="true")
    assert first.texts(KEYS) + first.follow("Next page").texts(KEYS) == [one.id for one in made[::-2]]


def test_an_instance_shows_its_path_variables_and_timeline(engine, visit_stored):
    instance = fail(engine, amount=Decimal("49.90"), card={"last": 4242}, scan=b"\xff" * 2000, essay="word " * 10_000)
    page = visit_stored().open(f"/instances/{instance.id}")
    assert [states(page, id) for id in ("start", "start-charge", "end")] == [{"visited"}, {"visited"}, set()]
    assert badges(page) == {("tokens", "charge"): "1", ("incidents", "charge"): "1"}
    amount, card, essay, scan = page.texts("//*[@id='variables']//td[1]")
    assert (amount, card, scan) == ("49.90", '{"last": 4242}', "2,000 bytes")
    assert "50,000 characters" in essay and len(essay) < 21_000
    events = page.texts("//*[@id='timeline']//li/div")
    assert (events[0], "amount = 49.90" in events) == ("Charge failed in attempt 1", True)
    assert "raise" in page.texts("//*[@id='timeline']//pre")[0]


SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.text(), st.binary(), st.uuids(),
    st.decimals(allow_nan=False), st.dates(), st.datetimes(timezones=st.none() | st.just(UTC)), st.timedeltas(),
)  # fmt: skip


def test_every_kind_of_value_can_be_shown():
    with Engine(timezone="Pacific/Auckland") as engine:
        engine.deploy(review())
        operator = Visitor(create_app(engine), credential(engine))

        @settings(max_examples=20)
        @example([{"tzinfo": 1, "items": 2}, datetime.max.replace(tzinfo=UTC), datetime.min])
        @given(st.lists(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))))
        def show(values):
            task = start_task(engine, {f"v{number}": value for number, value in enumerate(values)})
            page = operator.open(f"/instances/{task.instance_id}")
            assert (page.status, len(page.texts("//*[@id='variables']//tr"))) == (200, len(values))
            assert operator.open(f"/tasks/{task.id}").status == 200

        show()


def test_a_wide_instance_and_its_called_ones_fit_on_a_page(memory, visit):
    loop = "<multiInstanceLoopCharacteristics><loopCardinality>300</loopCardinality></multiInstanceLoopCharacteristics>"
    memory.deploy(
        review(id="child"), model(line(f'<callActivity id="each" calledElement="child">{loop}</callActivity>'))
    )
    page = visit().open(f"/instances/{memory.start('main').id}")
    assert "300 tokens" in page.texts("//*[@id='waits']")[0]
    assert len(page.texts("//*[@id='timeline']//li")) <= 100
    assert page.follow("Older").texts("//*[@id='timeline']//li")
    assert page.follow("All of them").texts("//h1") == ["Instances 300"]
    assert "Called by" in page.follow("child").text


def test_an_instance_is_suspended_resumed_and_cancelled_in_the_keys_name(memory, visit):
    memory.deploy(review())
    instance = memory.start("main")
    page = visit().open(f"/instances/{instance.id}").submit("Suspend")
    assert memory.instances.get(instance.id).suspended
    page = page.submit("Resume").submit("Cancel instance", {"reason": "a duplicate"})
    assert memory.instances.get(instance.id).status == "cancelled"
    assert all(f"{act} by night shift" in page.text for act in ("Suspend", "Resume", "Cancel"))
    assert "a duplicate" in page.text
    assert page.follow("Ended").texts("//tbody//a") == ["Review"]


def test_incidents_are_grouped_by_cause_and_one_cause_is_retried(engine, visit_stored, clock):
    fail(engine, key="A"), fail(engine, key="B"), fail(engine, slow=True, fault="took too long")
    page = visit_stored().open("/incidents")
    assert page.texts("//h2") == ["ConnectionError at Charge", "TimeoutError at Charge"]
    assert page.submit("Filter", {"error": "TOO LONG"}).texts("//h2") == ["TimeoutError at Charge"]
    assert page.follow("ConnectionError").texts("//tbody/tr/td[1]") == ["B", "A"]
    assert page.submit("Retry all", {"minutes": "10"}).texts("//h2") == ["TimeoutError at Charge"]
    assert [job.due_at - clock.now() for job in engine.jobs.list(status="scheduled")][-1] == timedelta(minutes=5)


def test_a_retry_of_all_keeps_to_the_pages_filters(memory, visit):
    fail(memory, fault="host a"), fail(memory, fault="host a"), fail(memory, fault="host b")
    visit().open("/incidents", error="host a").submit("Retry all")
    assert [incident.message for incident in memory.incidents.list()] == ["host b"]


def test_an_incident_shows_its_traceback_and_is_retried_once(memory, visit):
    instance = fail(memory)
    page = visit().open("/incidents").follow("Traceback")
    assert "ConnectionError: no answer" in page.texts("//pre")[0]
    assert page.submit("Retry").path == f"/console/instances/{instance.id}"
    again = page.submit("Retry")
    assert (again.status, "may have been retried" in again.text, memory.incidents.count()) == (404, True, 0)


def test_an_instance_without_history_still_has_its_page():
    with Engine(history=False) as engine:
        instance = fail(engine)
        page = Visitor(create_app(engine), credential(engine)).open(f"/instances/{instance.id}")
        assert (page.status, states(page, "charge")) == (200, {"active"})
