import runpy
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from bpmnkit.testing import ManualClock
from tests.conftest import ROOT

APP = str(ROOT / "samples" / "enforcement" / "app.py")


@pytest.fixture(scope="module")
def app():
    return SimpleNamespace(**runpy.run_path(APP))


def test_the_case_runs_to_its_notice_and_leaves_a_trail(app, url):
    clock = ManualClock(datetime(2027, 3, 1, 8, tzinfo=UTC))
    with app.build(url, clock) as engine:
        case = app.run_case(engine, clock)

        variables = engine.instances.variables(case)
        assert engine.instances.get(case).status == "completed"
        assert (variables["notice"], variables["fine"]) == ("N-C-41", 9000)
        tasks = engine.tasks.list(instance_id=case, status="all")
        assert [task.command for task in tasks] == [None, "recommend", "return_for_rework", "recommend", "approve"]
        assert all("informant" not in task.inputs for task in tasks)
        _, late, _, reworked, _ = tasks
        assert reworked.inputs["toRework"] == "It is a second offence"
        assert (late.sla_status, late.priority, reworked.sla_status) == ("breached", 90, "satisfied")
        assert [(f"{r.at:%a %H}", r.action, r.actor, bool(r.denied)) for r in engine.tasks.audit(late.id)] == [
            ("Mon 08", "create", "carl", False),
            ("Mon 08", "claim", "ivan", True),
            ("Mon 08", "pause_sla", "sue", False),
            ("Tue 08", "resume_sla", "sue", False),
            ("Wed 12", "sla_warned", None, False),
            ("Wed 16", "sla_breached", None, False),
            ("Wed 16", "sla_escalated", None, False),
            ("Thu 12", "sla_escalated", None, False),
            ("Thu 12", "claim", "sena", False),
            ("Thu 12", "command:recommend", "sena", False),
        ]


def test_the_program_prints_the_trail(capsys):
    runpy.run_path(APP, run_name="__main__")
    printed = capsys.readouterr().out
    assert "task.sla_escalated supervisors" in printed
    assert printed.count("DENIED") == 2
