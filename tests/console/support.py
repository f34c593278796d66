"""A browser without scripts: it signs in, follows links and submits forms as they are on the page."""

from collections import defaultdict

from lxml import html
from starlette.testclient import TestClient

from bpmnkit import Actor
from tests.bpmn import job, line, model, user_task

ALICE, BOB = Actor("alice", groups=["clerks"]), Actor("bob", groups=["clerks"])
EVE, SUE = Actor("eve", groups=["guests"]), Actor("sue", groups=["supervisors"])


def review(extensions="", attributes='name="Review" camunda:candidateGroups="clerks"', id="main"):
    return model(line(user_task("review", attributes, f"<extensionElements>{extensions}</extensionElements>")), id=id)


def form_data(*fields):
    return f"<camunda:formData>{''.join(fields)}</camunda:formData>"


def form_field(id, type="string", attributes="", body="", **constraints):
    checks = "".join(f'<camunda:constraint name="{name}" config="{value}"/>' for name, value in constraints.items())
    validation = f"<camunda:validation>{checks}</camunda:validation>"
    return f'<camunda:formField id="{id}" type="{type}" {attributes}>{body}{validation}</camunda:formField>'


def start_task(engine, variables=None, process="main", **options):
    (task,) = engine.tasks.list(instance_id=engine.start(process, variables, **options).id)
    return task


def deploy_charging(engine, id="charging", name="Charge"):
    """A job that fails with its instance's `fault`, until the returned set is emptied."""
    down = {"down"}

    @engine.handler("charge")
    def charge(ctx):
        if down:
            raise (TimeoutError if ctx.get("slow") else ConnectionError)(ctx.get("fault", "no answer"))

    engine.deploy(model(line(job("charge", attributes=f'name="{name}"', retry="R1/PT1S")), id=id))
    return down


def credential(engine, actor=None):
    credentials = engine.credentials
    return credentials.create_token(actor) if actor else credentials.create_key("night shift").secret


class Page:
    def __init__(self, client, response):
        self.client, self.response, self.status, self.path = client, response, response.status_code, response.url.path
        self.root = html.fromstring(response.text)
        self.text = " ".join(self.root.find(".//main").text_content().split())

    def texts(self, xpath):
        return [" ".join(node.text_content().split()) for node in self.root.xpath(xpath)]

    def follow(self, caption):
        link = self.root.xpath("//a[starts-with(normalize-space(), $caption)]", caption=caption)[0]
        return Page(self.client, self.client.get(link.get("href")))

    @property
    def actions(self):
        return [form.get("data-action") for form in self.root.xpath("//form[@data-action]")]

    def form(self, button):
        return self.root.xpath("//form[.//button[starts-with(normalize-space(), $button)]]", button=button)[0]

    def values(self, button):
        values = defaultdict(list)
        for name, value in self.form(button).form_values():
            textarea = self.form(button).xpath(".//textarea[@name=$name]", name=name)
            values[name.removeprefix("field.")].append(value.removeprefix("\n") if textarea else value)
        return {name: found[0] if len(found) == 1 else found for name, found in values.items()}

    def submit(self, button, typed=None):
        form = self.form(button)
        values = self.values(button) | (typed or {})
        data = {name if name in form.inputs else f"field.{name}": value for name, value in values.items()}
        sent = self.client.post(form.action, data=data) if form.method == "POST" else None
        return Page(self.client, sent or self.client.get(form.action, params=data))

    @property
    def errors(self):
        """What is said at each marked field."""
        return {
            control.get("name").removeprefix("field."): notes[0].text_content()
            for control in self.root.xpath("//*[@aria-invalid='true']")
            for notes in [control.xpath("ancestor::*[@class='field']//*[@class='error']")]
        }


class Visitor:
    def __init__(self, app, secret=None, prefix=""):
        self.client, self.root = TestClient(app), f"{prefix}/console"
        if secret:
            assert self.open("/sign-in").submit("Sign in", {"credential": secret}).status == 200

    def open(self, path, **query):
        return Page(self.client, self.client.get(self.root + path, params=query or None))

    def post(self, path, **data):
        """A request that no page has offered, with the session's own CSRF token."""
        token = self.open("/tasks").values("Sign out")
        return Page(self.client, self.client.post(self.root + path, data=token | data))
