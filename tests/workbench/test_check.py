import json
import subprocess
import sys
from pathlib import Path

import pytest

from bpmnkit.workbench.check import check
from tests.bpmn import flows, job, line, model, service, timer, user_task
from tests.conftest import ROOT
from tests.workbench import models
from tests.workbench.models import split

RETRY = (
    "<extensionElements><camunda:failedJobRetryTimeCycle>R3/PT1M</camunda:failedJobRetryTimeCycle></extensionElements>"
)


def cron(text):
    return model(line(f'<intermediateCatchEvent id="t">{timer(text, "timeCycle")}</intermediateCatchEvent>'))


def problems(tmp_path, content):
    (tmp_path / "m.bpmn").write_bytes(content)
    (found,) = check(tmp_path / "m.bpmn").values()
    return found


@pytest.mark.parametrize(
    ("content", "element", "words"),
    [
        (
            model(line(), '<task id="a"/><task id="b"/>', flows("a", "b", "end")),
            "a",
            "no path leads to this element, or",
        ),
        (model(line(), '<task id="a"/>', flows("start", "a")), "a", "short of an end event"),
        (models.GAP, "split", "fails here when amount is 100"),
        (split("${kind == 'a'}", "${kind == 'b'}"), "split", "when kind has any other value"),
        (split("${rules.big()}", "${rules.small()}"), "split", "if no condition holds"),
        (models.TYPO, "split-a", "did you mean 'approved'?"),
        (models.throwing(), "out", "nothing catches the error 'NO_STOCK'"),
        (model(line(service("s", body=RETRY))), "s", "makes no job"),
        (cron("0 0 9 ? * 2-6"), "t", "MON-FRI"),
        (model(line('<scriptTask id="s" scriptFormat="Groovy"><script>1</script></scriptTask>')), "s", "groovy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_slip_gets_one_warning(tmp_path, content, element, words):
    (problem,) = problems(tmp_path, content)
    assert (problem.severity, problem.element, problem.line) == ("warning", element, 1)
    assert words in str(problem)


@pytest.mark.parametrize(
    "content",
    [
        split("${amount > 100}", "${amount <= 100}"),
        split("${amount <= 100}", "${amount >= 101}"),
        split("${ok}", "${!ok}"),
        split("${ok == 'true'}", "${ok == 'false'}"),
        split("${empty items}", "${not empty items}"),
        split("${a && b}", "${!a || !b}"),
        split("${rules.big()}", "${!rules.big()}"),
        split("${items > 1}", before=models.sets("before", "item")),
        split("${level2}", before=models.sets("before", "level1")),
        model(line(job("s", retry="R3/PT1M"))),
        cron("0 0 9 ? * MON-FRI"),
    ],
    ids=lambda _: "",
)
def test_sound_models_get_no_warning(tmp_path, content):
    assert problems(tmp_path, content) == []


def test_an_error_that_a_caller_beside_the_file_catches_is_fine(tmp_path):
    (tmp_path / "parent.bpmn").write_bytes(models.calling(catches=True))
    assert problems(tmp_path, models.throwing("child")) == []
    (tmp_path / "parent.bpmn").write_bytes(models.calling())
    assert "where main calls this process" in problems(tmp_path, models.throwing("child"))[0].cause


def test_the_samples_are_clean(cli):
    assert cli("check", ROOT / "samples").text.endswith(": 0 errors, 0 warnings\n")


def test_only_errors_fail_and_warnings_come_with_them(cli):
    Path("a,b.bpmn").write_bytes(models.GAP)
    assert cli("check", ".").code == 0
    Path("a,b.bpmn").write_bytes(models.GAP.replace(b'targetRef="end"', b'targetRef="emd%"'))
    code, text = cli("check", ".", "--json")
    assert code == 1
    assert {("error", "join-end"), ("warning", "split")} <= {(p["severity"], p["element"]) for p in json.loads(text)}
    assert (
        "::error file=a%2Cb.bpmn,line=1::join-end: targetRef 'emd%25'" in cli("check", ".", "--format", "github").text
    )


def test_a_sketch_is_told_what_it_lacks(tmp_path):
    found = problems(tmp_path, models.sketch())
    assert {problem.severity for problem in found} == {"warning"}
    assert {problem.element for problem in found} == {"main", "late", "no", "yes"}


def test_with_an_app_missing_handlers_are_errors(cli):
    script = '<scriptTask id="s" scriptFormat="groovy"><script>1</script></scriptTask>'
    quote = '<serviceTask id="q" camunda:expression="${pricing.quote()}"/>'
    Path("m.bpmn").write_bytes(
        model(line(service("a", "charge"), service("b", "refnud"), script, quote, user_task("u")))
    )
    handlers = "for name in ('charge', 'refund', 's'): engine.handler(name)(lambda ctx: None)"
    Path("checked_app.py").write_text(f"from bpmnkit import Engine\nengine = Engine()\n{handlers}")
    code, text = cli("check", "m.bpmn", "--app", "checked_app:engine")
    assert code == 1
    assert "b: the application has no handler 'refnud' (did you mean 'refund'?)" in text
    assert "exposes no 'pricing'" in text
    assert text.endswith("1 error, 1 warning\n")


def test_check_starts_without_the_heavy_libraries():
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from bpmnkit.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "check", models.EXPENSE], capture_output=True, text=True)
    assert "0 errors" in done.stdout
    assert {"sqlalchemy", "pydantic", "rich", "yaml"}.isdisjoint(done.stdout.split())


def test_a_warning_that_repeats_in_a_file_is_told_once_with_all_its_places(cli):
    scripts = (f'<scriptTask id="{id}" scriptFormat="groovy"><script>1</script></scriptTask>\n' for id in "abc")
    Path("m.bpmn").write_bytes(model(line(*scripts)))
    text = cli("check", "m.bpmn").text
    assert text.count("'groovy' is not built in") == 1
    assert "    also at: b (line 2), c (line 3)\n1 file: 0 errors, 3 warnings" in text
    assert cli("check", "m.bpmn", "--format", "github").text.count("::warning") == 1
    assert [problem["element"] for problem in json.loads(cli("check", "m.bpmn", "--json").text)] == ["a", "b", "c"]
