from datetime import UTC, datetime
from decimal import Decimal

import pytest
from lxml import html
from selenium.webdriver import ActionChains, Keys

from bpmnkit.diagram.report import Coverage, Frame, ModelFile, Problem, Report, Run, render_report
from tests.console.chromium import chromium
from tests.diagram.support import EXPENSE

MARKUP = "</script><img src=x>$title"
FILES = [ModelFile(name="a.bpmn", content=EXPENSE), ModelFile(name="b.bpmn", content=EXPENSE)]
FRAMES = [
    Frame(caption="start", taken=["submitted"], active=["checkPolicy"], variables={"n": 1, "old": None, "same": [1]}),
    Frame(
        caption="run checkPolicy",
        time=datetime(2030, 1, 2, 9, tzinfo=UTC),
        taken=["checkPolicy", "toApprove"],
        active=["approve"],
        variables={"n": 2, "same": [1], "sum": Decimal("1.50")},
    ),
]


def page(**fields):
    return html.fromstring(render_report(Report(**{"title": "Expenses", "files": FILES} | fields)))


def marked(page, state):
    found = page.xpath(f"//*[@data-id][contains(@class, ' {state}')]")
    return {(next(node.iterancestors("figure")).get("data-file"), node.get("data-id")) for node in found}


def test_coverage_and_problems_are_marked_in_their_own_files():
    coverage = Coverage(visited=[("a.bpmn", "approve")], all=[("a.bpmn", "approve"), ("b.bpmn", "approve")])
    shown = page(coverage=coverage, problems=[Problem(element="expired", message="Dead end")])
    assert marked(shown, "visited") == {("a.bpmn", "approve")}
    assert marked(shown, "missed") == {("b.bpmn", "approve")}
    assert marked(shown, "problem") == {("a.bpmn", "expired"), ("b.bpmn", "expired")}
    assert shown.find_class("summary")[0].text_content() == "1 error50% covered 1 of 2"


def test_coverage_is_never_rounded_up_to_complete():
    ids = [str(number) for number in range(1000)]
    assert "99% covered" in page(coverage=Coverage(visited=ids[1:], all=ids)).text_content()


def test_a_file_that_cannot_be_drawn_shows_why():
    shown = page(files=[ModelFile(name="broken.bpmn", content=b"<definitions")])
    assert "not well-formed" in shown.find(".//figure").text_content()


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(**fields):
        path = tmp_path / "report.html"
        path.write_text(render_report(Report(**{"title": "Expenses", "files": FILES[:1]} | fields)), "utf-8")
        browser.get(path.as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield show
    assert browser.get_log("browser") == []  # no script error, and nothing that the page's policy blocked


def ids(nodes):
    return {node.get_attribute("data-id") for node in nodes}


def test_stepping_by_keyboard_and_mouse(browser, show):
    find = show(runs=[Run(name="Fine", passed=True), Run(name="Broken", passed=False, frames=FRAMES)])
    assert ids(find("svg .visited")) == {"submitted", "checkPolicy", "toApprove"}
    assert ids(find("svg .active")) == {"approve"}
    rows = [row.text for row in find("#variables tr")]
    assert rows == ["n 12 changed", "old null removed", "same [1]", "sum 1.50 added"]

    ActionChains(browser).send_keys(Keys.LEFT).perform()
    assert (ids(find("svg .visited")), ids(find("svg .active"))) == ({"submitted"}, {"checkPolicy"})
    find("#steps button")[1].click()
    assert find("#position")[0].text == "Step 2 of 2"
    assert "2030-01-02 09:00:00 UTC" in find("#steps [aria-current=true]")[0].text

    find(".choice")[1].click()
    assert find("svg .visited, #steps li, #variables tr") == []
    find(".choice")[0].click()
    assert (len(find("svg .visited")), find("svg .active"), find("#player")[0].is_displayed()) == (3, [], False)


def test_a_problem_leads_to_its_element(show):
    find = show(problems=[Problem(element="approve", message="Nobody can do this")])
    assert find(".locator")[0].text == "Approve expense"
    find(".locator")[0].click()
    assert ids(find(".located")) == {"approve"}


def test_markup_stays_text(show):
    frame = Frame(caption=MARKUP, taken=[MARKUP], variables={MARKUP: MARKUP})
    find = show(
        title=MARKUP,
        files=[ModelFile(name=MARKUP, content=EXPENSE)],
        problems=[Problem(element=(MARKUP, MARKUP), message=MARKUP, scenario=MARKUP)],
        runs=[Run(name=MARKUP, passed=False, frames=[frame], failure=MARKUP)],
    )
    places = "h1, figcaption, .locator, .problems p, .problems pre, #run-name, #failure, #steps span, #variables th"
    assert [node.get_property("textContent") for node in find(places)] == [MARKUP] * 9
    assert find("img") == []
