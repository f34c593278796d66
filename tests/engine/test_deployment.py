import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from bpmnkit import Engine, InvalidInput, ModelError, NotFound, StoreError
from tests.bpmn import flows, line, model, timer, user_task


def on_timer(cycle, task="work"):
    return model(
        f'<startEvent id="start">{timer(cycle, "timeCycle")}</startEvent>', user_task(task), flows("start", task)
    )


def test_unchanged_content_keeps_its_version(engine):
    first, second = engine.deploy(model(line())), engine.deploy(model(line()))
    assert (first.changed, second.changed) == (True, False)
    assert first.definitions == second.definitions == tuple(engine.definitions.list())


def test_running_instances_stay_on_their_version(engine, url):
    engine.deploy(model(line(user_task("a"), user_task("old"))))
    old = engine.start("main")
    engine.deploy(model(line(user_task("a"), user_task("new"))))
    new = engine.start("main")
    with Engine(url) as restarted:
        for task in restarted.tasks.list():
            restarted.tasks.complete(task.id)
        assert {task.instance_id: task.element_id for task in restarted.tasks.list()} == {old.id: "old", new.id: "new"}
    assert (old.version, new.version, engine.start("main", version=1).version) == (1, 2, 1)


def test_a_new_version_takes_over_the_start_timer(engine, clock):
    engine.deploy(on_timer("R/PT1H", "old"))
    engine.deploy(on_timer("R/PT1H", "new"))
    clock.advance(timedelta(hours=1))
    engine.run_until_idle()
    assert [task.element_id for task in engine.tasks.list()] == ["new"]


def test_many_engines_that_start_together_make_one_schema_and_one_version(url):
    together = threading.Barrier(4)

    def boot(_):
        together.wait()
        with Engine(url) as engine:
            engine.deploy(on_timer("R/PT1H"))
            return [job.id for job in engine.jobs.list()], [found.version for found in engine.definitions.list()]

    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(boot, range(4))
    assert others == [first] * 3
    assert (len(first[0]), first[1]) == (1, [1])


def test_one_bad_file_stops_the_deployment_and_all_problems_are_listed(engine, tmp_path):
    (tmp_path / "good.bpmn").write_bytes(model(line(), id="good"))
    for name in ("one", "two"):
        (tmp_path / f"{name}.bpmn").write_bytes(model(line(), flows("start", "nowhere"), id=name))
    with pytest.raises(ModelError) as caught:
        engine.deploy(tmp_path)
    assert {problem.file.rpartition("/")[2] for problem in caught.value.problems} == {"one.bpmn", "two.bpmn"}
    assert engine.definitions.list() == []


def test_a_call_bound_to_its_deployment_follows_a_redeployed_folder(engine):
    caller = model(line('<callActivity id="call" calledElement="sub" camunda:calledElementBinding="deployment"/>'))
    engine.deploy(caller, model(line(user_task("old")), id="sub"))
    engine.deploy(caller, model(line(user_task("new")), id="sub"))
    engine.deploy(model(line(user_task("apart")), id="sub"))
    engine.start("main")
    assert [task.element_id for task in engine.tasks.list()] == ["new"]


def test_a_message_starts_only_one_process(engine):
    def started_by_message(id):
        start = '<startEvent id="start"><messageEventDefinition messageRef="m"/></startEvent>'
        return model(start, id=id, declarations='<message id="m" name="Go"/>')

    engine.deploy(started_by_message("one"))
    with pytest.raises(ModelError, match="already starts 'one'"):
        engine.deploy(started_by_message("two"))


def test_a_misspelt_process_gets_a_suggestion(memory):
    memory.deploy(model(line(), id="expense"))
    with pytest.raises(NotFound, match="did you mean 'expense'"):
        memory.start("expence")


@pytest.mark.parametrize("url", ["app.db", "mysql://localhost/app"])
def test_a_wrong_url_is_explained(url):
    with pytest.raises(InvalidInput, match=r"sqlite:///|SQLite and PostgreSQL"):
        Engine(url)


def test_a_database_that_cannot_be_opened_is_a_store_error(tmp_path):
    with pytest.raises(StoreError, match="cannot be opened"):
        Engine(f"sqlite:///{tmp_path}/missing/app.db")
