import json
import re
from contextlib import contextmanager

import httpx
from fastapi.routing import iter_route_contexts

from bpmnkit import Actor
from bpmnkit.server import create_app, hosting
from tests.bpmn import flows, line, model, user_task

SHIP = model(
    line('<serviceTask id="ship" camunda:type="external" camunda:topic="ship"/>'),
    '<boundaryEvent id="lost" attachedToRef="ship"><errorEventDefinition errorRef="error" '
    'camunda:errorMessageVariable="why"/></boundaryEvent>',
    user_task("search"),
    flows("lost", "search"),
    id="shipping",
    declarations='<error id="error" errorCode="LOST"/>',
)

_INPUT = (
    '<camunda:inputOutput><camunda:inputParameter name="shown">${note}</camunda:inputParameter></camunda:inputOutput>'
)
REVIEW = model(
    line(
        user_task(
            "review",
            'name="Review" camunda:candidateUsers="${who}" camunda:dueDate="PT1H"',
            f"<extensionElements>{_INPUT}</extensionElements>",
        )
    ),
    id="expense",
)


class Client(httpx.Client):
    def as_user(self, id, *groups, may_start=()):
        """The headers of a user."""
        token = self.engine.credentials.create_token(Actor(id, groups), may_start=may_start)
        return {"Authorization": f"Bearer {token}"}

    def bare(self, **options):
        """A client with no credential."""
        return httpx.Client(base_url=self.base_url, verify=False, trust_env=False, **options)


@contextmanager
def serving(engine, **options):
    app, key = create_app(engine, **options), engine.credentials.create_key("test").secret
    headers = {"Authorization": f"Bearer {key}"}
    # Nothing here uses TLS, and loading certificates is slow.
    with (
        hosting.running(app) as url,
        Client(base_url=url, headers=headers, verify=False, trust_env=False, timeout=30) as client,
    ):
        client.app, client.engine, client.key, client.url = app, engine, key, url
        yield client


def routes(app):
    """Each method and path that the application answers."""
    return sorted({(method, route.path) for route in iter_route_contexts(app.routes) for method in route.methods})


def filled(path, value="x"):
    return re.sub(r"\{[^}]+\}", value, path)


def review(engine, who, note="note"):
    """A new task for one candidate user."""
    engine.deploy(REVIEW)
    instance = engine.start(
        "expense", {"who": who, "note": note, "hidden": f"hidden-{note}"}, business_key=f"key-{note}"
    )
    return engine.tasks.list(instance_id=instance.id)[0]


def events(response):
    """The data of each server-sent event, as it comes."""
    name = None
    for text in response.iter_lines():
        if text.startswith("event: "):
            name = text.removeprefix("event: ")
        elif text.startswith("data: "):
            data = json.loads(text.removeprefix("data: "))
            assert data["type"] == name
            yield data
