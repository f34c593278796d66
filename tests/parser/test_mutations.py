"""However a model is damaged, the outcome is a sound graph or a `ModelError`."""

import json
from copy import deepcopy
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from bpmnkit.errors import ModelError
from bpmnkit.parser import parse
from bpmnkit.parser.documents import read_document

XML = Path(__file__).with_name("order.bpmn").read_bytes()
YAML = Path(__file__).with_name("expense.yaml").read_bytes()
WORDS = ["", " ", "true", "-1", "9" * 30, "²", "${", "${a}", "{{a", "a,b", "start", "end", "all", "R/", "P9999999999Y"]
VALUES = [*WORDS, None, True, 0, 1.5, [], {}, [[]], [None], {"id": []}, {"type": {}}, "subProcess", "boundaryEvent"]


def assert_sound_or_refused(content, draft):
    try:
        processes = parse(content, draft=draft).processes
    except ModelError as error:
        assert error.problems
        return
    for process in processes:
        for element in (process.root, *process.elements.values()):
            named = [*element.children, *element.boundary_events, *(flow.target for flow in element.outgoing)]
            assert process.elements.keys() >= {*named, element.attached_to, element.compensation_handler} - {None}
        assert process.root.start_events


def mutate_xml(root, random):
    nodes = list(root.iter(etree.Element))[1:]
    node, other = random.choice(nodes), random.choice(nodes)
    match random.randrange(6):
        case 0:
            other.append(deepcopy(node))
        case 1 if len(node) < 10:
            node.getparent().remove(node)
        case 2:
            node.tag = other.tag
        case 3:
            node.text = random.choice(WORDS)
        case 4:
            node.attrib.update(other.attrib)
        case 5 if node.attrib:
            node.set(random.choice(node.keys()), random.choice([*WORDS, *other.values()]))


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutate_data(data, random):
    (holder, key), (other, other_key) = random.choices(list(slots(data)), k=2)
    match random.randrange(3):
        case 0:
            del holder[key]
        case 1:
            holder[key] = deepcopy(random.choice(VALUES))
        case 2:
            holder[str(other_key) if isinstance(holder, dict) else key] = deepcopy(other[other_key])


def test_the_undamaged_model_is_valid():
    assert parse(XML).warnings == ()


@settings(max_examples=400)
@given(st.randoms(use_true_random=True), st.integers(1, 4), st.booleans())
def test_damaged_xml(random, count, draft):
    root = etree.fromstring(XML)
    for _ in range(count):
        mutate_xml(root, random)
    assert_sound_or_refused(etree.tostring(root), draft)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True), st.integers(1, 2), st.booleans())
def test_damaged_definitions(random, count, draft):
    data = read_document(YAML).data
    for _ in range(count):
        mutate_data(data, random)
    assert_sound_or_refused(json.dumps(data).encode(), draft)


@settings(max_examples=200)
@given(st.sampled_from([XML, YAML]), st.floats(0, 1), st.integers(0, 20), st.binary(max_size=4))
def test_damaged_bytes(content, place, length, inserted):
    at = int(place * len(content))
    assert_sound_or_refused(content[:at] + inserted + content[at + length :], draft=False)
