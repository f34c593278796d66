"""The console's pages with 100,000 instances: 40% at a user task with an SLA, 20% at an incident, 40% completed."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from statistics import median

import httpx
import sqlalchemy as sa

from benchmarks.figures import Figure, check, seconds
from bpmnkit import Actor, DoNotRetry, Engine
from bpmnkit.server import create_app, hosting
from tests.bpmn import job, line, model, user_task

BATCH = 1000


def refuse(ctx: object) -> None:
    raise DoNotRetry("the provider does not answer")


def fill(engine: Engine, size: int) -> None:
    engine.handler("charge")(refuse)
    engine.sla.define("review", within=timedelta(days=2))
    review = user_task("review", 'camunda:candidateGroups="team-${n % 10}"')
    engine.deploy(model(line(review), id="case"), model(line(job("charge")), id="pay"), model(line(), id="done"))
    for first in range(0, size // 5, BATCH):
        numbers = range(first, min(first + BATCH, size // 5))
        for process, each in (("case", 2), ("pay", 1), ("done", 2)):
            engine.start_many(process, [{"n": n * each + k} for n in numbers for k in range(each)])
    logging.disable(logging.ERROR)
    engine.run_until_idle()
    logging.disable(logging.NOTSET)


def pages(engine: Engine) -> dict[str, str]:
    (task,), (incident,) = engine.tasks.list(limit=1), engine.incidents.list(limit=1)
    return {
        "processes": "processes",
        "a process with its counts": "processes/case",
        "instances": "instances",
        "instances, the last page": f"instances?after={engine.instances.list(limit=20)[-1].id}",
        "instances at an element": "instances?process=case&version=1&element_id=review",
        "instances with an incident": "instances?status=incident",
        "instances by business key": "instances?business_key=absent",
        "instances by variable": "instances?variable=n&value=7",
        "an instance": f"instances/{incident.instance_id}",
        "incidents by cause": "incidents",
        "an incident": f"incidents/{incident.id}",
        "everyone's tasks": "tasks",
        "a task": f"tasks/{task.id}",
    }


def milliseconds(client: httpx.Client, path: str, credential: str) -> float:
    def load() -> None:
        check(client.get(path, headers={"X-API-Key": credential}).status_code == 200, f"{path} was refused")

    return 1000 * median(seconds(load) for _ in range(5))


def run(url: str, scale: float) -> Iterator[Figure]:
    database = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with Engine(url) as engine, hosting.running(create_app(engine)) as address:
        fill(engine, size := max(100, round(100_000 * scale)))
        check(engine.incidents.count() == size // 5, "incidents are missing")
        if database.dialect.name == "postgresql":  # as autovacuum would have done by now
            with database.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
        key = engine.credentials.create_key("benchmark").secret
        token = engine.credentials.create_token(Actor("alice", groups=["team-1"]))
        with httpx.Client(base_url=f"{address}/console/", timeout=60, trust_env=False) as client:
            for name, path in pages(engine).items():
                yield Figure(f"page: {name}", milliseconds(client, path, key), "ms")
            yield Figure("page: the inbox of one team in ten", milliseconds(client, "tasks", token), "ms")
    database.dispose()
