"""A realistic mix: the samples, and real applications' models along the paths that were recorded for them."""

import gzip
import json
import runpy
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from types import SimpleNamespace

from benchmarks import workloads
from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import ROOT, build
from bpmnkit import Actor, Engine, ModelError
from tests.bpmn import model
from tests.conformance.driver import ENTERED, StandIn

CONFORMANCE = ROOT.parent / "shared" / "conformance"
PLAYABLE = {"run_job", "complete_task", "complete_external"}


def run(url: str, scale: float) -> Iterator[Figure]:
    with build(url) as engine:
        engine.deploy(model(workloads.MODELS["jobs"]))
        count = int(4000 * scale)
        plain = seconds(lambda: workloads.jobs(engine, count)) / len(entered(engine, "main", count))
    yield Figure("jobs: each element", 1e6 * plain, "µs")
    parts = {"samples": samples(url, int(1000 * scale)), "real models": real_models(url, max(int(40 * scale), 2))}
    for name, runs in parts.items():
        times, elements = zip(*runs, strict=True)
        cost = sum(times) / sum(elements)
        yield Figure(f"{len(times)} {name}: each element", 1e6 * cost, "µs")
        yield Figure(f"{len(times)} {name}: to `jobs`", cost / plain, "x", at_most=3)


def entered(engine: Engine, process: str, count: int) -> list:
    """The elements that the newest instances of a process, and those that they called, went through."""
    check(not engine.instances.count(status="active"), f"an instance of {process} has not ended")
    roots = engine.instances.list(process=process, order="newest", limit=count)
    family = [member for root in roots for member in engine.instances.list(root_id=root.id)]
    return [event for member in family for event in engine.history.list(instance_id=member.id, type="entered")]


def samples(url: str, count: int) -> Iterator[tuple[float, int]]:
    for name, play in {"expense": expenses, "payment": payments}.items():
        app = runpy.run_path(str(ROOT / "samples" / name / "app.py"))
        with app["build"](url) as engine, redirect_stdout(StringIO()):
            app.get("provider", {})["up"] = True
            result = seconds(lambda: play(engine, count)), len(entered(engine, name, count))  # noqa: B023
        yield result


def expenses(engine: Engine, count: int) -> None:
    """Small claims pass, large ones are refused, and a manager decides those between."""
    manager = Actor("alice", groups=["managers"])
    for number in range(count):
        engine.start("expense", {"amount": (50, 1500, 2500, 20_000)[number % 4]}, business_key=f"E-{number}")
    engine.run_until_idle()
    for number, task in enumerate(engine.tasks.list(candidate_group="managers")):
        engine.tasks.claim(task.id, manager)
        engine.tasks.complete(task.id, {"approved": number % 3 > 0}, actor=manager)
    engine.run_until_idle()


def payments(engine: Engine, count: int) -> None:
    for number in range(count):
        engine.start("payment", {"amount": number})
    engine.run_until_idle()


def real_models(url: str, count: int) -> Iterator[tuple[float, int]]:
    with Engine(url) as engine:
        engine.fallback_handler(lambda ctx: None)
        for trace in straightforward_traces():
            for name in trace["objects"]:
                engine.expose(name, StandIn(name, SimpleNamespace(called=len)))
            try:
                engine.deploy(*(CONFORMANCE / "models" / path for path in trace["models"]))
            except ModelError:  # unrelated applications share this store, and some start on the same message
                continue
            elapsed = seconds(lambda: play(engine, trace["steps"][1:], count))  # noqa: B023
            events = entered(engine, trace["steps"][1]["process"], count)
            recorded = {id for step in trace["steps"] for id in step["then"].get("entered", ())}
            check({e.element_id for e in events if e.element_kind.endswith(ENTERED)} == recorded, trace["id"])
            yield elapsed, len(events)


def straightforward_traces() -> list[dict]:
    """For each model, a trace in which one instance runs to its end with no failure, timer or message."""
    with gzip.open(CONFORMANCE / "real.jsonl.gz", "rt", encoding="utf-8") as lines:
        traces = [json.loads(line) for line in lines]
    return list({trace["models"][0]: trace for trace in traces if is_straightforward(*trace["steps"])}.values())


def is_straightforward(_deploy: dict, *steps: dict) -> bool:
    return (
        [step["do"] for step in steps if step["do"] not in PLAYABLE] == ["start"] == [steps[0]["do"]]
        and not any(step.get("fails") or step.get("raises") or step.get("kind") == "timer" for step in steps)
        and all(instance["ended"] for instance in steps[-1]["then"]["instances"])
        and not any(len(step["then"].get("tasks", [])) + len(step["then"].get("external", [])) > 1 for step in steps)
    )


def play(engine: Engine, steps: list[dict], count: int) -> None:
    """Every start and every completion is a call, and a commit, of its own."""
    for step in steps:
        if step["do"] == "start":
            for _ in range(count):
                engine.start(step["process"], step["variables"], business_key=step["business_key"])
        elif step["do"] == "run_job":
            engine.run_until_idle()
        else:
            service = engine.tasks if step["do"] == "complete_task" else engine.external
            for waiting in service.list(element_id=step["element"]):
                service.complete(waiting.id, step["variables"])
