import runpy
from datetime import timedelta
from types import SimpleNamespace

import pytest

from tests.conftest import ROOT

APP = str(ROOT / "samples" / "screening" / "app.py")
HOUR = timedelta(hours=1)


@pytest.fixture
def app():
    return SimpleNamespace(**runpy.run_path(APP))


@pytest.fixture
def engine(app, url, clock):
    with app.build(url, clock) as engine:
        engine.start("screening", {"party": " Acme  Ltd"}, business_key="C-1")
        yield engine


def ask(app, engine):
    engine.run_until_idle()
    return list(app.provider)[-1]


def reached(engine):
    entered = [event.element_id for event in engine.history.list(type="entered")]
    return [id for id in entered if id in ("recover", "cleared", "blocked")]


@pytest.mark.parametrize(("verdict", "end"), [("clear", "cleared"), ("hit", "blocked"), ("error", "recover")])
def test_a_reply_is_routed_and_its_duplicates_change_nothing(app, engine, verdict, end):
    request = ask(app, engine)
    assert app.provider == {request: {"case": "C-1", "name": "ACME LTD"}}
    sent = [app.receive(engine, event, "C-1", request, verdict) for event in ("e1", "e1", "e2")]
    engine.run_until_idle()
    assert [(one.status, one.duplicate) for one in sent] == [
        ("delivered", False), ("delivered", True), ("waiting", False),
    ]  # fmt: skip
    assert reached(engine) == [end]


def test_a_reply_that_beats_the_wait_is_kept(app, engine):
    @engine.handler("sendScreening")
    def answered_at_once(ctx):
        assert app.receive(engine, "e1", "C-1", ctx["requestId"], "clear").status == "waiting"

    engine.run_until_idle()
    assert reached(engine) == ["cleared"]


def test_late_and_unknown_replies_become_dead_letters(app, engine, clock):
    first = ask(app, engine)
    clock.advance(4 * HOUR)
    engine.run_until_idle()
    app.receive(engine, "late", "C-1", first, "hit")
    engine.tasks.complete(engine.tasks.list()[0].id, {"decision": "resend"})
    second = ask(app, engine)
    app.receive(engine, "unknown case", "C-9", second, "hit")
    app.receive(engine, "unknown request", "C-1", "R-0", "hit")
    app.receive(engine, "right", "C-1", second, "clear")
    clock.advance(HOUR)
    engine.run_until_idle()
    assert reached(engine) == ["recover", "cleared"]
    assert [dead.message_id for dead in engine.inbox.dead_letters()] == ["late", "unknown case", "unknown request"]


def test_it_runs_as_a_script(capsys):
    runpy.run_path(APP, run_name="__main__")
    assert capsys.readouterr().out.endswith("C-1 is completed: clear\ndead letters: ['e1', 'e2']\n")
