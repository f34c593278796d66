import re
from types import SimpleNamespace

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from bpmnkit.server import auth, console, create_app
from tests.console.support import ALICE, EVE, Page, Visitor, credential, deploy_charging, review, start_task

ROUTES = [(method, route.path) for router in console.GUARDED for route in router.routes for method in route.methods]
CHANGES = [path for method, path in ROUTES if method == "POST"]
FOR_OPERATORS = [
    (method, path) for method, path in ROUTES if re.match("/console/(processes|instances|incidents)", path)
]


@pytest.fixture
def world(memory):
    """One of each thing, with the paths that name them."""
    deploy_charging(memory)
    memory.deploy(review())
    task = start_task(memory, {"secret": "hush"}, business_key="CASE-1")
    instance = memory.start("charging")
    memory.run_until_idle()
    ids = {"tasks": task.id, "instances": instance.id, "processes": "charging"}
    ids["incidents"] = memory.incidents.list()[0].id

    def path(pattern):
        return re.sub(r"(\w+)/\{[^}]+\}", lambda found: f"{found[1]}/{ids.get(found[1], 'nothing')}", pattern)

    def state():
        return memory.tasks.list(), memory.instances.list(), memory.incidents.list(), memory.definitions.list()

    return SimpleNamespace(path=path, state=state, task=task)


def send(visitor, method, path, data=None, **headers):
    form = {"action": "claim", "reason": "x"} | (data or {}) if method == "POST" else None
    return Page(visitor.client, visitor.client.request(method, path, data=form, headers=headers))


def test_every_page_asks_strangers_to_sign_in(memory, world):
    stranger, before = Visitor(create_app(memory)), world.state()
    for headers in ({}, {"Cookie": f"{auth.COOKIE}=bps_wrong"}, {"X-API-Key": "bpk_wrong"}):
        for method, path in ROUTES:
            page = send(stranger, method, world.path(path), **headers)
            assert (page.status, page.texts("//h1")) == (401, ["Sign in"]), path
    assert world.state() == before


def test_users_never_reach_an_operators_page(visit, world):
    alice, before = visit(ALICE), world.state()
    token = alice.open("/tasks").values("Sign out")
    assert len(FOR_OPERATORS) >= 10
    for method, path in FOR_OPERATORS:
        page = send(alice, method, world.path(path), token)
        assert (page.status, "operator" in page.text) == (403, True), path
    assert world.state() == before
    links = alice.open(f"/tasks/{world.task.id}").root.xpath("//a/@href")
    assert not [link for link in links if re.search("processes|instances|incidents", link)]


def test_every_change_needs_the_sessions_own_token_and_origin(visit, world):
    operator, before = visit(), world.state()
    own, others = (visitor.open("/tasks").values("Sign out") for visitor in (operator, visit()))
    for path in CHANGES:
        for token, headers in (({}, {}), (others, {}), (own, {"Origin": "https://elsewhere.example"})):
            assert send(operator, "POST", world.path(path), token, **headers).status == 403, path
    assert world.state() == before


def test_another_site_cannot_sign_a_browser_in(memory):
    visitor, data = Visitor(create_app(memory)), {"credential": credential(memory)}
    assert send(visitor, "POST", "/console/sign-in", data, Origin="https://elsewhere.example").status == 403
    assert not visitor.client.cookies


def test_anothers_task_looks_like_none(memory, visit, world):
    eve, id = visit(EVE), world.task.id
    hidden, absent = eve.open(f"/tasks/{id}"), eve.open("/tasks/absent")
    assert (hidden.status, hidden.text.replace(id, "absent")) == (404, absent.text)
    for action in ("claim", "complete", "comment", "command:approve", "nonsense"):
        assert eve.post(f"/tasks/{id}", action=action).text == hidden.text
    assert "CASE-1" not in eve.open("/tasks").text
    memory.tasks.complete(id)
    for view in ("open", "mine", "unclaimed", "breached", "ended"):
        assert "No tasks here" in eve.open("/tasks", view=view, business_key="CASE-1").text


def test_a_user_is_shown_no_variable_that_the_task_does_not_declare(visit, world):
    assert "hush" not in visit(ALICE).open(f"/tasks/{world.task.id}").response.text
    assert "hush" in visit().open(f"/tasks/{world.task.id}").text


def test_signing_in_leads_to_the_page_that_was_asked_for(memory, world):
    page = Visitor(create_app(memory)).open("/instances", status="active").submit("Sign in", {"credential": "wrong"})
    assert (page.status, "wrong, used or expired" in page.text) == (401, True)
    page = page.submit("Sign in", {"credential": f" {credential(memory)} "})
    assert (page.path, page.response.url.query) == ("/console/instances", b"status=active")


@pytest.mark.parametrize("next", ["https://elsewhere.example/console/", "//elsewhere.example", "/\\elsewhere.example"])
def test_signing_in_never_leads_elsewhere(memory, next):
    client, data = Visitor(create_app(memory)).client, {"credential": credential(memory)}
    response = client.post("/console/sign-in", params={"next": next}, data=data, follow_redirects=False)
    assert response.headers["location"] == "/console"


def test_a_link_works_once_and_a_key_is_no_link(memory):
    app, key = create_app(memory), credential(memory)
    link = auth.sign_in_link(memory, "", key)
    pages = [send(Visitor(app), "GET", path) for path in (link, link, f"/enter?code={key}")]
    assert [page.texts("//h1") for page in pages] == [["Processes"], ["Sign in"], ["Sign in"]]
    assert key not in pages[2].response.text


def test_signing_out_ends_the_session(visit):
    alice = visit(ALICE)
    cookie = f"{auth.COOKIE}={alice.client.cookies[auth.COOKIE]}"
    assert alice.open("/tasks").submit("Sign out").texts("//h1") == ["Sign in"]
    assert send(alice, "GET", "/console/tasks", Cookie=cookie).status == 401


def test_the_hosts_own_hook_signs_a_user_in(memory, world):
    page = Visitor(create_app(memory, authenticate=lambda request: ALICE)).open("/tasks")
    assert not page.texts("//button[.='Sign out']")
    assert "The task is yours" in page.submit("Claim").text


def test_every_link_stays_under_the_prefix_and_every_page_has_the_policy(memory, world):
    host = Starlette(routes=[Mount("/tools/flow", create_app(memory))])
    client = Visitor(host, credential(memory), "/tools/flow").client
    seen, waiting = set(), {"/tools/flow/"}
    while waiting:
        seen.add(link := waiting.pop())
        response = client.get(link)
        assert response.status_code == 200, link
        if response.headers["content-type"].startswith("text/html"):
            assert response.headers["content-security-policy"].startswith("default-src 'none'; ")
            page = Page(client, response)
            assert not page.root.xpath("//style | //*[@style] | //script[not(@src)]")
            found = {link.partition("#")[0] for link in page.root.xpath("//@href | //@src")} - {""}
            assert all(link.startswith("/tools/flow/console") for link in [*found, *page.root.xpath("//form/@action")])
            waiting |= found - seen
    assert len(seen) > 20


def test_a_bad_address_gets_a_page_and_no_traceback(visit, world):
    operator = visit()
    for path in ("/nowhere", "/tasks/x", "/instances/x", "/incidents/x", "/processes/x", "/static/x"):
        assert operator.open(path).status == 404, path
    names = ("view", "after", "status", "process", "version", "business_key", "variable", "value", "element_id", "done")
    for path in (world.path(path).removeprefix("/console") for method, path in ROUTES if method == "GET"):
        for value in ("\0", "9" * 30, "x" * 3000) if path.count("/") > 0 and path != "/" else ():
            for name in names:
                assert operator.open(path, **{name: value}).status in (200, 400, 404), (path, name)
