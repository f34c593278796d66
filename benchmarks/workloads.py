"""The four headline workloads, on bpmnkit with its default settings. Run as a module, it prints one result."""

import json
import sys
import time

from benchmarks.figures import check, seconds
from bpmnkit import Actor, Context, Engine
from tests.bpmn import job, line, model, service, user_task

MODELS = {
    "jobs": line(*(job(f"t{n}", "inc") for n in range(5))),
    "human": line(user_task("t0", 'name="Review" camunda:candidateGroups="managers"')),
    "straight": line(*(service(f"t{n}", "inc") for n in range(10))),
}


def inc(ctx: Context) -> dict[str, int]:
    return {"n": ctx["n"] + 1}


def jobs(engine: Engine, count: int) -> None:
    for _ in range(count):
        engine.start("main", {"n": 0})
    engine.run_until_idle()


def live(engine: Engine, count: int) -> None:
    """`jobs` again, with an executor that works while the instances are started."""
    with engine.executor():
        for _ in range(count):
            engine.start("main", {"n": 0})
        while engine.instances.list(status="active", limit=1):
            time.sleep(0.01)


def bulk(engine: Engine, count: int) -> None:
    engine.start_many("main", [{"n": 0}] * count)
    engine.run_until_idle()


def human(engine: Engine, count: int) -> None:
    manager = Actor("alice", groups=["managers"])
    for _ in range(count):
        instance = engine.start("main", {"n": 0})
        (task,) = engine.tasks.list(instance_id=instance.id)
        engine.tasks.claim(task.id, manager)
        engine.tasks.complete(task.id, {"n": 1}, actor=manager)


def straight(engine: Engine, count: int) -> None:
    for _ in range(count):
        engine.start("main", {"n": 0})


# Each with its model, the final value of `n`, and the units of work in one instance.
WORKLOADS = {
    "jobs": (jobs, "jobs", 5, 5),
    "live": (live, "jobs", 5, 5),
    "bulk": (bulk, "jobs", 5, 5),
    "human": (human, "human", 1, 1),
    "straight": (straight, "straight", 10, 1),
}


def rate(workload: str, count: int, url: str | None) -> float:
    action, shape, final, units = WORKLOADS[workload]
    with Engine(history=False) if workload == "straight" else Engine(url) as engine:
        engine.handler("inc")(inc)
        engine.deploy(model(MODELS[shape]))
        elapsed = seconds(lambda: action(engine, count))
        ended = engine.instances.list(status="completed")
        check(len(ended) == count == engine.instances.count(), f"{len(ended)} of {count} instances completed")
        check(all(engine.instances.variables(one.id) == {"n": final} for one in ended), f"n is not {final}")
    return count * units / elapsed


if __name__ == "__main__":
    print(json.dumps({"per_second": rate(sys.argv[1], int(sys.argv[2]), sys.argv[3] if sys.argv[3:] else None)}))
