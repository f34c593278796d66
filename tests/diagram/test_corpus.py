"""Files as people and twenty modeling tools really saved them."""

from random import Random

import pytest
from lxml import etree

from bpmnkit.errors import ModelError
from bpmnkit.parser import read_bpmn
from tests.diagram.support import groups, without_layout

RUNNING = ("Task", "task", "Event", "Gateway", "}sequenceFlow", "}subProcess", "}callActivity", "}transaction")


def flow_ids(root):
    nodes = root.iterfind(f"{root.tag.removesuffix('definitions')}process//{root.tag.removesuffix('definitions')}*")
    return {node.get("id") for node in nodes if node.tag.endswith(RUNNING)} - {None}


def models(shared, folder):
    for path in sorted((shared / "conformance/models" / folder).rglob("*.bpmn")):
        try:
            yield path, read_bpmn(path.read_bytes())
        except ModelError:
            continue


@pytest.mark.parametrize(("folder", "count"), [("real", 800), ("miwg", 130)])
def test_every_element_and_flow_is_drawn(shared, folder, count):
    missing = {path: flow_ids(root) - set(groups(path.read_bytes())) for path, root in models(shared, folder)}
    assert len(missing) > count
    assert {path: ids for path, ids in missing.items() if ids} == {}


def test_every_element_and_flow_is_drawn_without_a_layout_too(shared):
    for path, root in models(shared, "miwg/Reference"):
        assert flow_ids(root) <= set(groups(without_layout(path.read_bytes()))), path


def test_a_damaged_model_is_still_drawn(shared):
    random = Random(1)
    for path, _ in models(shared, "miwg/Reference"):
        for content in (path.read_bytes(), without_layout(path.read_bytes())) * 2:
            assert groups(damaged(read_bpmn(content), random)), path


def damaged(root, random):
    """With ids and references mixed up, and a few elements gone."""
    ids = [*root.xpath("//@id"), ""]
    references = root.xpath("//@*[local-name() = 'id' or contains(local-name(), 'Ref') or name() = 'bpmnElement']")
    for value in random.sample(references, len(references) // 5):
        value.getparent().set(value.attrname, random.choice(ids))
    for node in random.sample(root.xpath("/*/*/*//*"), 3):
        node.getparent().remove(node)
    return etree.tostring(root)
