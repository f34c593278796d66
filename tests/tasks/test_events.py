import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks

from bpmnkit import ExecutionError, InvalidInput
from bpmnkit.tasks import Level
from tests.bpmn import service
from tests.tasks.support import ALICE, BOB, EVE, HOUR, MANAGERS, deploy, offer, start, wait

SECRET = "whsec_" + b64encode(b"a key for these tests only").decode()


def listen(engine, name="projection", **options):
    heard = []
    engine.tasks.subscribe(heard.append, name=name, **options)
    return heard


def types(events):
    return [event.type.removeprefix("task.") for event in events]


def test_a_subscriber_hears_of_each_change_after_its_commit(engine, clock):
    heard, endings = listen(engine), listen(engine, "endings", types=["task.completed", "task.cancelled"])
    engine.sla.define("review", within=3 * HOUR, warn_before=HOUR)
    engine.sla.define_escalation("review", Level(notify=["lead"]))
    task = offer(engine, f'{MANAGERS} camunda:dueDate="PT1H"')
    engine.tasks.claim(task.id, ALICE, correlation_id="r-1")
    assert heard == []
    wait(engine, clock, 3 * HOUR)
    engine.tasks.complete(task.id, {"secret": "s"}, actor=ALICE)
    engine.instances.cancel(start(engine).instance_id)
    engine.run_until_idle()

    deadlines = ["overdue", "sla_warned", "sla_breached", "sla_escalated"]
    assert types(heard) == ["created", "assigned", *deadlines, "completed", "created", "cancelled"]
    assert [event.task.version for event in heard[:7]] == list(range(1, 8))
    assert (heard[1].actor, heard[1].details["correlation_id"], heard[5].details["notify"]) == (
        "alice",
        "r-1",
        ["lead"],
    )
    assert heard[6].task.submitted is None
    assert endings == [heard[6], heard[8]]


def test_a_change_that_is_rolled_back_is_not_announced(memory):
    heard = listen(memory)
    memory.handler("book")(lambda ctx: 1 / 0)
    task = offer(memory, then=[service("book")])
    with pytest.raises(ExecutionError):
        memory.tasks.complete(task.id)
    memory.run_until_idle()
    assert types(heard) == ["created"]


def test_a_failing_subscriber_is_retried_and_holds_up_no_other(memory, clock):
    heard, attempts = listen(memory), []

    @memory.tasks.subscribe
    async def flaky(event):
        attempts.append(event.id)
        assert len(attempts) > 1

    offer(memory)
    memory.run_until_idle()
    wait(memory, clock, HOUR)
    assert attempts == [heard[0].id] * 2
    assert (len(heard), memory.jobs.list()) == (1, [])


def test_a_projection_can_be_rebuilt(memory):
    first, _ = offer(memory), start(memory)
    memory.tasks.complete(first.id)
    heard, other = listen(memory), listen(memory, "other")
    assert memory.tasks.republish("projection") == 2
    memory.run_until_idle()
    assert [(event.type, event.task.status) for event in heard] == [
        ("task.snapshot", "completed"),
        ("task.snapshot", "pending"),
    ]
    assert other == []


@pytest.fixture
def endpoint():
    """A server on loopback that keeps what is posted, and answers with the `statuses` first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        server.posts, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/?token=private"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_passes_the_reference_verifier(memory, endpoint):
    memory.tasks.add_webhook("crm", endpoint.url, SECRET)
    task = offer(memory, 'name="Prüfen"')
    memory.run_until_idle()
    ((body, headers),) = endpoint.posts
    event = standardwebhooks.Webhook(SECRET).verify(body, headers)
    assert (event["type"], event["task_id"], event["task"]["name"]) == ("task.created", task.id, "Prüfen")
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(SECRET).verify(body.replace(b"created", b"deleted"), headers)


def test_a_refused_webhook_ends_in_an_incident_that_can_be_retried(memory, clock, endpoint):
    memory.tasks.add_webhook("crm", endpoint.url, SECRET)
    endpoint.statuses += [500, 307, 503]
    offer(memory)
    for _ in range(3):
        wait(memory, clock, HOUR)
    (incident,) = memory.incidents.list()
    assert "503" in incident.message and "private" not in incident.model_dump_json()
    memory.incidents.retry(incident.id)
    memory.run_until_idle()
    assert [headers["webhook-id"] for _, headers in endpoint.posts] == [json.loads(endpoint.posts[0][0])["id"]] * 4
    assert memory.jobs.list() == []


def test_a_faulty_subscription_is_refused(memory, endpoint):
    listen(memory)
    for name, url, secret, kinds in [
        ("crm", "crm/hook", SECRET, ()),
        ("crm", endpoint.url, "short", ()),
        ("crm", endpoint.url, "whsec_not base64, though it is long", ()),
        ("crm", endpoint.url, SECRET, ["created"]),
        ("projection", endpoint.url, SECRET, ()),
    ]:
        with pytest.raises(InvalidInput):
            memory.tasks.add_webhook(name, url, secret, types=kinds)


def test_a_feed_shows_an_actor_their_tasks_and_no_others(engine, clock):
    deploy(engine, 'camunda:candidateGroups="${group}" camunda:dueDate="PT1H"')
    first = start(engine, {"group": "managers"})
    feed, strangers = engine.tasks.follow(ALICE), engine.tasks.follow(EVE)
    assert (feed.snapshot, feed.poll()) == ([first], [])

    second, lent = start(engine, {"group": "managers"}), start(engine, {"group": "clerks"})
    assert [(event.type, event.task_id) for event in feed.poll()] == [("task.assigned", second.id)]
    engine.tasks.cancel(second.id)
    engine.tasks.delegate(lent.id, ALICE)
    assert types(feed.poll()) == ["cancelled", "assigned"]
    engine.tasks.resolve(lent.id, ALICE)
    clock.advance(HOUR)
    removed, overdue = feed.poll()
    assert (removed.type, removed.task) == ("task.removed", None)
    assert (overdue.type, overdue.task_id) == ("task.overdue", first.id)
    engine.tasks.complete(first.id, actor=BOB)
    assert (types(feed.poll()), feed.poll()) == (["completed"], [])
    assert (strangers.snapshot, strangers.poll()) == ([], [])
