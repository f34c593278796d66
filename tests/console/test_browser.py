"""The console in headless Chromium, against a server on loopback."""

from urllib.parse import urlencode
from xml.sax.saxutils import escape, quoteattr

import pytest
from pydantic import BaseModel, Field
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from bpmnkit import Actor, Engine
from bpmnkit.server import auth, create_app, hosting
from bpmnkit.tasks import Command
from tests.bpmn import job, line, model, user_task
from tests.console.chromium import chromium
from tests.console.support import ALICE, credential, deploy_charging, form_data, form_field, review, start_task

MARKUP = """</textarea></title>"'><img id=planted src=x>{{7*7}}"""


class Window:
    def __init__(self, browser, engine, url):
        self.browser, self.engine, self.url = browser, engine, url

    def enter(self, actor=None):
        self.browser.get(auth.sign_in_link(self.engine, self.url, credential(self.engine, actor)))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def leave_by(self, act):
        self.browser.execute_script("window.left = true")
        act()
        arrived = "return !window.left && document.readyState === 'complete'"
        WebDriverWait(self.browser, 30, 0.02).until(lambda browser: browser.execute_script(arrived))

    def click(self, caption):
        path = f"//*[self::a or self::button][starts-with(normalize-space(), '{caption}')]"
        self.leave_by(self.browser.find_element("xpath", path).click)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, name):
        for _ in range(30):
            if self.browser.switch_to.active_element.accessible_name.startswith(name):
                return
            self.press(Keys.TAB)
        pytest.fail(f"the keyboard does not reach {name!r}")

    def confirm(self):
        self.leave_by(lambda: self.press(Keys.ENTER))


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def window(browser, tmp_path):
    with Engine(f"sqlite:///{tmp_path}/console.db") as engine, hosting.running(create_app(engine)) as url:
        yield Window(browser, engine, url)
        complaints = [entry["message"] for entry in browser.get_log("browser") if entry["source"] != "network"]
        browser.delete_all_cookies()
        browser.get("about:blank")
    assert complaints == []  # of scripts that fail, and of whatever the content security policy blocks


def test_a_user_signs_in_claims_and_completes_a_task_by_keyboard_alone(window):
    fields = form_field("amount", "long", min="5"), form_field("approved", "boolean"), form_field("note")
    window.engine.deploy(review(form_data(*fields)))
    start_task(window.engine)
    task = start_task(window.engine)

    window.browser.get(window.url)
    window.press(credential(window.engine, ALICE))
    window.confirm()
    window.press("j", "j", "j", "k", "j")
    window.confirm()
    window.tab_to("Claim")
    window.confirm()
    assert window.engine.tasks.get(task.id).assignee == "alice"

    window.tab_to("Amount")
    window.press("3", Keys.TAB, Keys.SPACE, Keys.TAB, "jk/ok")
    window.confirm()
    assert window.find(".error").text == "Must be at least 5"
    assert window.browser.switch_to.active_element.accessible_name == "Amount"
    window.press(Keys.END, "0")
    window.confirm()
    assert window.find(".notice").text == "The task is completed."
    assert window.engine.tasks.get(task.id).submitted == {"amount": 30, "approved": True, "note": "jk/ok"}


def test_an_operator_follows_the_diagram_to_an_incident_and_retries_it(window):
    engine = window.engine
    down = deploy_charging(engine)
    instance = engine.start("charging")
    engine.run_until_idle()

    window.enter()
    window.click("charging")
    window.leave_by(window.find(".bpmn-badge.incidents").click)
    window.click("Traceback")
    assert "ConnectionError: no answer" in window.find(".traceback").text
    down.clear()
    window.click("Retry")
    engine.run_until_idle()
    window.click("Refresh")
    assert window.find("h1 .badge").text == "Completed"
    assert engine.instances.get(instance.id).status == "completed"


def test_markup_stays_text_on_every_page(window):
    class Verdict(BaseModel):
        remark: str = Field(title=MARKUP, description=MARKUP, max_length=3)

    engine, name, actor = window.engine, f"name={quoteattr(MARKUP)}", Actor(MARKUP, [MARKUP])
    deploy_charging(engine)
    body = f"<documentation>{escape(MARKUP)}</documentation>"
    steps = user_task("review", name, body), job("charge", attributes=name, retry="R1/PT1S")
    engine.deploy((f"{MARKUP}.bpmn", model(line(*steps), attributes=name)))
    engine.tasks.define_contract("review", Command("judge", Verdict, needs_reason=True))
    done, task = (start_task(engine, {MARKUP: [MARKUP], "fault": MARKUP}, business_key=MARKUP) for _ in range(2))
    engine.tasks.command(done.id, "judge", {"remark": "ok"}, actor=actor, reason=MARKUP, evidence=[MARKUP])
    engine.tasks.comment(task.id, MARKUP, actor=actor)
    engine.run_until_idle()

    def check():
        assert not window.browser.find_elements("id", "planted"), window.browser.current_url
        assert MARKUP in window.find("main").text, window.browser.current_url

    window.enter()
    for path in (
        "processes", "processes/main", "instances", f"instances/{done.instance_id}", "incidents",
        f"incidents/{engine.incidents.list()[0].id}", "tasks", f"tasks/{done.id}", f"tasks/{task.id}",
        f"instances?{urlencode({'business_key': MARKUP})}", f"incidents?{urlencode({'error': MARKUP})}",
    ):  # fmt: skip
        window.browser.get(f"{window.url}/console/{path}")
        check()

    window.enter(actor)
    window.click("</textarea>")
    for control in ("input[name='field.remark']", "textarea[name='field.$reason']"):
        window.find(control).send_keys(MARKUP)
    window.click("Judge")
    check()
    assert window.find("[aria-invalid]").get_property("value") == MARKUP
    assert window.find("textarea[name='field.$reason']").get_property("value") == MARKUP
