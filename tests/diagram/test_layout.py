from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from bpmnkit.diagram.geometry import Box
from tests.bpmn import flows, line, model
from tests.diagram.support import EXPENSE, groups, laid_out, planes, shape, without_layout


def boxes(content):
    return {shape.node.id: shape.box for plane in planes(content) for shape in plane.shapes}


def overlap(a, b):
    return a.x < b.right and b.x < a.right and a.y < b.bottom and b.y < a.bottom


def encloses(outer, inner):
    return all(outer.holds(corner) for corner in inner.corners)


def assert_readable(plane):
    """No shapes overlap, and every line is right-angled, meets its ends and passes through no shape."""
    places = {shape.node.id: shape.box for shape in plane.shapes}
    solid = [shape for shape in plane.shapes if not shape.expanded]
    for a, b in combinations(solid, 2):
        assert not overlap(a.box, b.box) or a.node.id == b.node.attached_to or b.node.id == a.node.attached_to
    for edge in plane.edges:
        assert places[edge.link.source].inset(-1).holds(edge.points[0])
        assert places[edge.link.target].inset(-1).holds(edge.points[-1])
        for segment in map(Box.around, pairwise(edge.points)):
            assert segment.width == 0 or segment.height == 0
            assert not [shape.node.id for shape in solid if overlap(segment, shape.box.inset(1))], edge.link.id


def test_the_longest_path_runs_straight_from_left_to_right():
    places = boxes(without_layout(EXPENSE))
    path = ["submitted", "checkPolicy", "policyGateway", "approve", "approvalGateway", "reimburse", "reimbursed"]
    assert all(places[a].right < places[b].x and places[a].cy == places[b].cy for a, b in pairwise(path))
    assert places["approvalTimeout"].cy == places["approve"].bottom < places["expired"].y


def test_subprocesses_hold_their_content():
    inner = f'<subProcess id="inner">{line(start="c", end="d")}</subProcess>'
    places = boxes(model(line(f'<subProcess id="outer">{line(inner, start="a", end="b")}</subProcess>')))
    assert all(encloses(places["outer"], places[id]) for id in ("a", "inner", "b"))
    assert all(encloses(places["inner"], places[id]) for id in "cd")


def test_pools_and_lanes_hold_their_members():
    lanes = "".join(f'<lane id="{id}Lane"><flowNodeRef>{id}</flowNodeRef></lane>' for id in ("start", "end"))
    pools = """<collaboration><participant id="shop" processRef="main"/><participant id="bank"/>
        <messageFlow id="pay" sourceRef="end" targetRef="bank"/></collaboration>"""
    content = model(f"<laneSet>{lanes}</laneSet>", line(), declarations=pools)
    places = boxes(content)
    assert all(encloses(places[f"{id}Lane"], places[id]) for id in ("start", "end"))
    assert encloses(places["shop"].inset(-1), places["endLane"])
    assert places["shop"].bottom < places["bank"].y
    assert "pay" in groups(content)


def test_a_missing_edge_is_added_to_the_authors_layout():
    (plane,) = planes(laid_out(line(), shape("start", 500, 0, 36, 36), shape("end", 0, 0, 36, 36)))
    assert [(edge.points[0], edge.points[-1]) for edge in plane.edges] == [((500, 18), (36, 18))]


def test_a_layout_with_a_gap_in_its_path_is_made_anew():
    (plane,) = planes(laid_out(line('<task id="added"/>'), shape("start", 500), shape("end")))
    assert [shape.node.id for shape in sorted(plane.shapes, key=lambda shape: shape.box.x)] == ["start", "added", "end"]


def test_the_content_of_a_collapsed_subprocess_gets_a_plane():
    authored, added = planes(laid_out(f'<subProcess id="sub" name="Details">{line()}</subProcess>', shape("sub", 7)))
    assert [(shape.box.x, shape.expanded) for shape in authored.shapes] == [(7, False)]
    assert (added.title, len(added.shapes)) == ("Details", 2)


def test_a_long_process_needs_no_recursion():
    assert len(groups(model(line(*(f'<task id="t{n}"/>' for n in range(1500)))))) == 3003


@st.composite
def tangles(draw):
    kinds = draw(st.lists(st.sampled_from(["task", "exclusiveGateway", "endEvent"]), min_size=1, max_size=10))
    ids = [f"n{number}" for number in range(len(kinds))]
    tasks = [id for id, kind in zip(ids, kinds, strict=True) if kind == "task"]
    hosts = draw(st.lists(st.sampled_from(tasks), max_size=4)) if tasks else []
    sources = ids + [f"b{number}" for number in range(len(hosts))]
    pairs = draw(st.lists(st.tuples(st.sampled_from(sources), st.sampled_from(ids)), max_size=20, unique=True))
    homes = {id: draw(st.integers(0, 2)) for id in ids} if draw(st.booleans()) else {}
    members = ["".join(f"<flowNodeRef>{id}</flowNodeRef>" for id in homes if homes[id] == n) for n in range(3)]
    return model(
        *(f'<lane id="lane{number}">{refs}</lane>' for number, refs in enumerate(members)),
        *(f'<{kind} id="{id}"/>' for id, kind in zip(ids, kinds, strict=True)),
        *(f'<boundaryEvent id="b{number}" attachedToRef="{host}"/>' for number, host in enumerate(hosts)),
        *(flows(*pair) for pair in pairs),
    )


@given(tangles())
def test_any_graph_is_laid_out_readably(content):
    (plane,) = planes(content)
    assert len(plane.edges) == content.count(b"<sequenceFlow")
    assert_readable(plane)


def test_generated_models_are_laid_out_readably(shared):
    for path in sorted((shared / "conformance/models/generated").glob("*.bpmn"))[::4]:
        for plane in planes(path.read_bytes()):
            assert_readable(plane)
