import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpmnkit.errors import ModelError
from bpmnkit.parser.documents import read_document

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize("text", ["no", "on", "Y", "2030-03-01", "12:30", "007", "0x1F", "1_000", ".inf"])
def test_yaml_does_not_guess(text):
    assert read_document(f"{text}: {text}".encode()).data == {text: text}


def test_yaml_has_the_types_of_json():
    found = read_document(b'1: [true, False, null, ~, -3, 1.5, 1e3, "4", !!str 5]\nempty:').data
    assert found == {"1": [True, False, None, None, -3, 1.5, 1000.0, "4", "5"], "empty": None}


def test_anchors_and_merges():
    assert read_document(b"a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}").data["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize("text", [b'{"<<": {"x": 1}}', b'"<<": {x: 1}'])
def test_a_quoted_key_does_not_merge(text):
    assert read_document(text).data == {"<<": {"x": 1}}


@pytest.mark.parametrize("text", ["z: 0\na:\n- 1\n- b: 2", '{"z": 0,\n"a": [\n1,\n{"b": 2}]}'])
def test_values_know_their_lines(text):
    document = read_document(text.encode())
    assert [document.line(*path) for path in (["a"], ["a", 0], ["a", 1, "b"], ["a", "absent"])] == [2, 3, 4, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", ":2: the key 'a' is already set on line 1"),
        ('{"a": 1,\n"a": 2}', ":2: the key 'a' is already set on line 1"),
        ('{"a": 1,\n}', "the JSON is not valid"),
        ('{"a": NaN}', "the JSON is not valid"),
        ("a:\n\tb: 1", r":2: the YAML is not valid: .* in '\\tb: 1'"),
        ("a: 1\n---\nb: 2", "more than one YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "tag"),
        ("a: &a [*a]", "no finished anchor"),
        pytest.param(BOMB, "aliases repeat more than", id="alias bomb"),
        pytest.param(CHAIN, "nested more than 100 deep", id="deep aliases"),
        pytest.param("[" * 100_000, "nested more than 100 deep", id="deep JSON"),
        pytest.param("a: " + "[" * 150, "nested more than 100 deep", id="deep YAML"),
    ],
)
def test_what_is_ambiguous_or_unsafe_is_refused(text, message):
    with pytest.raises(ModelError, match=message):
        read_document(text.encode())


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10))
def test_json_is_read_as_json(value):
    assert read_document(json.dumps([value]).encode()).data == [value]
