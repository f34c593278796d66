import json
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpmnkit.diagram import Overlay, draw
from bpmnkit.errors import ModelError, NotFound
from bpmnkit.parser import parse
from tests.bpmn import line, model
from tests.diagram.support import EXPENSE, groups, laid_out, lines, picture, shape

MARKUP = "</text><script>alert(1)</script>\"'&"
YAML = b"""
id: order
elements:
  - {id: start, type: startEvent, outgoing: review}
  - {id: review, type: userTask, name: Review, outgoing: end}
  - {id: late, type: boundaryEvent, attachedToRef: review, timer: {duration: P2D}, outgoing: end}
  - {id: end, type: endEvent}
"""


def known_ids(content):
    elements = parse(content).processes[0].elements
    return {*elements, *(flow.id for element in elements.values() for flow in element.outgoing)}


UNNAMED_FLOW = model('<startEvent id="a"/><endEvent id="b"/><sequenceFlow sourceRef="a" targetRef="b"/>')


@pytest.mark.parametrize("content", [EXPENSE, YAML, UNNAMED_FLOW], ids=["bpmn", "yaml", "flow without id"])
def test_groups_carry_the_ids_that_the_engine_uses(content):
    assert set(groups(content)) == known_ids(content)


def test_states_are_classes_and_colours():
    overlay = Overlay(
        visited={"submitted", "toCheckPolicy", "checkPolicy"},
        active=["checkPolicy", "absent"],
        missed=["expired"],
        problems={"approve": ["No form", "No assignee"], "reimburse": []},
    )
    drawn = groups(EXPENSE, overlay=overlay)
    assert {id: states for id, group in drawn.items() if (states := group.get("class").split()[2:])} == {
        "submitted": ["visited"],
        "toCheckPolicy": ["visited"],
        "checkPolicy": ["visited", "active"],
        "expired": ["missed"],
        "approve": ["problem"],
    }
    assert len({drawn[id].get("color") for id in ("submitted", "checkPolicy", "expired", "approve", "reimburse")}) == 5
    assert drawn["approve"].findtext("{*}title") == "No form\nNo assignee"


def test_counts_are_badges():
    svg = picture(EXPENSE, overlay=Overlay(tokens={"approve": 12345, "reimburse": 0}, incidents={"checkPolicy": 2}))
    badges = {(b.get("class"), b.get("data-for"), b.findtext("{*}text")) for b in svg.iterfind(".//*[@data-for]")}
    assert badges == {("bpmn-badge tokens", "approve", "12,345"), ("bpmn-badge incidents", "checkPolicy", "2")}


def test_an_overlay_leaves_nothing_behind():
    plain = draw(EXPENSE)
    assert draw(EXPENSE, overlay=Overlay(active=["approve"], tokens={"approve": 1})) != plain
    assert draw(EXPENSE) == plain


def test_markup_stays_text_and_nothing_can_clash_within_a_page():
    quoted = quoteattr(MARKUP)
    content = model(f"<task id={quoted} name={quoted}/>", attributes=f"name={quoted}")
    svg = picture(content, overlay=Overlay(problems={MARKUP: MARKUP}, tokens={MARKUP: 1}))
    (task,) = svg.iterfind(".//*[@data-id]")
    assert task.get("data-id") == "".join(lines(task)) == task.findtext("{*}title") == MARKUP
    assert {node.tag.partition("}")[2] for node in svg.iter()} == {"svg", "g", "rect", "text", "tspan", "title"}
    assert not svg.xpath("//@id | //@style | //@href")


@given(st.text())
def test_any_name_gives_well_formed_svg(name):
    definition = {"id": "p", "elements": [{"id": "start", "type": "startEvent", "name": f"a{name}"}]}
    overlay = Overlay(problems={"start": name})
    assert lines(groups(json.dumps(definition).encode(), overlay=overlay)["start"])[0].startswith("a")


def test_one_process_of_several():
    content = model(line(), declarations='<process id="other"><task id="work"/></process>')
    assert set(groups(content)) == {"start", "start-end", "end", "work"}
    assert set(groups(content, process="other")) == {"work"}
    with pytest.raises(NotFound, match="it has: other, main"):
        draw(content, process="mian")


def test_a_process_may_share_its_id_with_an_element():
    assert "review" in groups(model(line('<task id="review"/>'), id="review"), process="review")


@pytest.mark.parametrize("content", [b"", b"<definitions", b"<html/>", b"just words", b"\x89PNG\r\n", b"[1]"])
def test_what_is_no_model_is_refused(content):
    with pytest.raises(ModelError, match=r"notes\.bpmn"):
        draw(content, "notes.bpmn")


@pytest.mark.parametrize("width", ["NaN", "INF", "-5", "0", "wide", "1e300"])
def test_unreadable_bounds_count_as_no_layout(width):
    assert groups(laid_out('<task id="x"/>', shape("x", width=width)))["x"].find("{*}rect").get("width") == "100"


def test_an_empty_model_is_an_empty_picture():
    assert groups(model()) == {}
