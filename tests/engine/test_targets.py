"""The ways to name a database, and the usual slips."""

import pytest
import sqlalchemy as sa

from bpmnkit import Engine, InvalidInput, StoreError
from tests.bpmn import job, line, model


@pytest.mark.parametrize("spelling", [lambda path: path, " sqlite:///{} \n".format, "sqlite+aiosqlite:///{}".format])
def test_each_spelling_of_a_file_opens_the_same_store(tmp_path, spelling):
    with Engine(spelling(tmp_path / "app.db")) as engine:
        engine.deploy(model(line()))
    with Engine(f"sqlite:///{tmp_path}/app.db") as engine:
        assert [definition.process for definition in engine.definitions.list()] == ["main"]


def test_the_url_of_an_asyncio_driver_works_too(postgres_url):
    with Engine(postgres_url.replace("postgresql:", "postgresql+asyncpg:")) as engine:
        assert engine.deploy(model(line())).changed


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("", "must be a URL"),  # an unset environment variable must not end in a store that vanishes
        ("app.db", "must be a URL"),
        ("postgresql://host:port/app", "must be a URL"),
        ("sqlite://app.db", "three slashes"),
        ("mysql://host/app", "not on mysql"),
        (sa.create_engine("sqlite://"), "each thread"),
    ],
)
def test_a_slip_is_refused(target, message):
    with pytest.raises(InvalidInput, match=message):
        Engine(target)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(StoreError, match=r"there is no folder .*nope"):
        Engine(tmp_path / "nope" / "app.db")


@pytest.mark.parametrize("options", [{"processes": "main"}, {"priorities": 5}, {"priorities": range(0, 9, 2)}])
def test_an_executor_refuses_a_selection_that_would_be_misread(memory, options):
    with pytest.raises(InvalidInput, match="must be a"):
        memory.executor(**options)


def test_an_executor_warns_of_a_process_that_is_not_deployed(memory, caplog):
    memory.deploy(model(line()))
    memory.executor(processes=["main", "mian"])
    assert caplog.messages == ["this executor takes the jobs of 'mian', which is not deployed yet"]


def test_a_store_remembers_that_it_has_an_application(engine, url):
    engine.deploy(model(line(job("work"))))
    engine.run_until_idle()
    assert not engine.has_application
    engine.handler("work")(print)
    engine.run_until_idle()
    with Engine(url) as other:
        assert other.has_application
