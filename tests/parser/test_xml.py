import subprocess
import sys

import pytest

from bpmnkit.limits import Limits
from bpmnkit.parser import parse
from tests.bpmn import flows, line, model, user_task
from tests.parser.support import element, problem, problems, process

SMALL = model(line(user_task("x", 'name="Prüfen" camunda:assignee="zoë"'))).decode()


@pytest.mark.parametrize(
    "content",
    [
        SMALL.encode("utf-8-sig"),
        f'<?xml version="1.0" encoding="UTF-16"?>{SMALL}'.encode("utf-16"),
        f'<?xml version="1.0" encoding="ISO-8859-1"?>{SMALL}'.encode("latin-1"),
        f'\n  <?xml version="1.0" encoding="UTF-8"?>{SMALL}'.encode(),
        SMALL.replace("</", "\0").replace("<", "<b:").replace("\0", "</b:").replace("xmlns=", "xmlns:b=").encode(),
        SMALL.replace("xmlns:xsi", 'xmlns:tool="http://a b/c d" xmlns:xsi').encode(),
        SMALL.replace('"zoë"', '" zoë "').replace('"true"', '" True "').encode(),
    ],
)
def test_the_way_a_file_is_saved_does_not_matter(content):
    task = process(content).elements["x"]
    assert (task.name, task.user_task.assignee.constant) == ("Prüfen", "zoë")


@pytest.mark.parametrize(
    "namespace",
    [
        "http://activiti.org/bpmn",
        "http://operaton.org/schema/1.0/bpmn",
        "http://cibseven.org/schema/1.0/bpmn",
        "https://camunda.org/schema/1.0/bpmn/",
    ],
)
def test_camundas_relatives_are_aliases(namespace):
    assert element(f'<task id="x" xmlns:a="{namespace}" a:async="true"/>').async_before


def test_unknown_vendors_are_ignored():
    task = '<task id="x" xmlns:v="urn:v" v:async="true"><extensionElements><v:a><b/></v:a></extensionElements></task>'
    assert not element(task).async_before
    assert parse(model(line(task))).warnings == ()


def test_entities_are_refused_unread(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    doctype = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'.encode()
    found = problem(doctype + model(line(user_task("x", body="<documentation>&e;</documentation>"))))
    assert "DOCTYPE" in found.cause
    assert "hunter2" not in str(found)


def test_an_entity_bomb_is_refused():
    entities = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    assert problem(f"<!DOCTYPE d [{entities}]>".encode() + model(line(user_task("x", 'name="&e12;"'))))


def test_size_and_depth_have_limits():
    assert "limit of 100 bytes" in problem(SMALL.encode(), limits=Limits(model_bytes=100)).cause
    assert "more than 100 deep" in problem(model("<subProcess>" * 150, "</subProcess>" * 150)).cause
    assert problem(model("<subProcess>" * 5000, "</subProcess>" * 5000))


def test_subprocesses_nest_up_to_the_limit():
    opened = "".join(f'<subProcess id="p{n}"><startEvent id="s{n}"/>' for n in range(97))
    assert process(model(line(), opened, "</subProcess>" * 97)).elements["s96"].parent == "p96"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<definitions>\n<a></b>", "not well-formed"),
        (SMALL.encode()[:-5], "not well-formed"),
        (SMALL.encode("latin-1"), "encoding"),
        (b"<html/>", "not BPMN 2.0"),
        (b"PK\x03\x04", "not XML, JSON or YAML"),
    ],
)
def test_what_is_not_a_model_is_named(content, cause):
    assert cause in problem(content).cause


def test_every_problem_comes_at_once_with_its_place_and_fix():
    parts = '\n<startEvent id="start"/>\n<userTaks id="review"/>\n', flows("start", "reveiw"), '\n<task id="start"/>'
    assert [str(found) for found in problems(model(*parts), "a.bpmn")] == [
        "a.bpmn:3: review: userTaks is not a flow node (did you mean 'userTask'?)",
        "a.bpmn:4: start-reveiw: targetRef 'reveiw' is not a flow node of the same process or subprocess "
        "(did you mean 'review'?)",
        "a.bpmn:5: start: the id is already used on line 2 (rename one of them)",
    ]


def with_processes(*attributes):
    bodies = [f'<process id="p{n}" {text}><startEvent id="s{n}"/></process>' for n, text in enumerate(attributes)]
    content = f'<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL">{"".join(bodies)}</definitions>'
    return [found.id for found in parse(content.encode()).processes]


def test_only_executable_processes_are_compiled():
    assert with_processes('isExecutable="false" broken="yes"', 'isExecutable="true"', "") == ["p1"]
    assert with_processes('isExecutable="false"') == []
    assert with_processes('isExecutable="false"', "") == ["p1"]


def test_xml_does_not_load_the_libraries_for_json_and_yaml():
    code = f"import sys, bpmnkit.parser as p; p.parse({SMALL.encode()!r}); "
    code += "print({'pydantic', 'yaml'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
