"""Cost against size: ten times the work may take thirteen times as long."""

from collections.abc import Callable, Iterator

from benchmarks.figures import Figure, check, seconds
from benchmarks.workers import build
from bpmnkit import Engine
from tests.bpmn import flows, job, line, model, service, user_task

EACH = '<multiInstanceLoopCharacteristics camunda:collection="${items}" camunda:elementVariable="item" {}/>'
AGAIN = """<sequenceFlow id="again" sourceRef="more" targetRef="t">
    <conditionExpression>${n lt rounds}</conditionExpression></sequenceFlow>"""


def each(attributes: str = "") -> str:
    return EACH.replace("{}", attributes)


def loop(task: str) -> str:
    gateway = '<startEvent id="start"/><exclusiveGateway id="more" default="more-end"/><endEvent id="end"/>'
    return gateway + task + AGAIN + flows("start", "t", "more", "end")


def children(engine: Engine, process: str, size: int) -> None:
    instance = engine.start(process, {"n": 0, "items": list(range(size))})
    engine.run_until_idle()
    check(engine.instances.variables(instance.id)["n"] == size, "a child did not run")


def tasks(engine: Engine, process: str, size: int) -> None:
    instance = engine.start(process, {"items": list(range(size))})
    for task in engine.tasks.list(instance_id=instance.id):
        engine.tasks.complete(task.id)
    check(engine.instances.get(instance.id).status == "completed", "tasks are left")


def rounds(engine: Engine, process: str, size: int) -> None:
    instance = engine.start(process, {"n": 0, "rounds": size})
    engine.run_until_idle()
    check(engine.instances.variables(instance.id)["n"] == size, "rounds are missing")


CASES: dict[str, tuple[str, Callable[[Engine, str, int], None], int]] = {
    "async children": (line(service("t", "inc", body=each('camunda:asyncBefore="true"'))), children, 1000),
    "sequential async children": (
        line(service("t", "inc", body=each('camunda:asyncBefore="true" isSequential="true"'))),
        children,
        1000,
    ),
    "user task children": (line(user_task("t", body=each())), tasks, 1000),
    "rounds in one step": (loop(service("t", "inc")), rounds, 10_000),
    "async rounds": (loop(job("t", "inc")), rounds, 10_000),
}


def run(url: str, scale: float) -> Iterator[Figure]:
    with build(url) as engine:
        for number, (name, (elements, action, size)) in enumerate(CASES.items()):
            process, size = f"case{number}", int(size * scale)
            engine.deploy(model(elements, id=process))
            action(engine, process, 100)
            small, large = (seconds(lambda: action(engine, process, n)) for n in (size, 10 * size))  # noqa: B023
            yield Figure(f"{name}: each of {10 * size:,}", 1e6 * large / (10 * size), "µs")
            yield Figure(f"{name}: {10 * size:,} to {size:,}", large / small, "x", at_most=13)
        yield unread_variable(engine, scale)


def unread_variable(engine: Engine, scale: float) -> Figure:
    engine.deploy(model(loop(job("t", "inc")), id="carrying"))

    def steps(payload: str) -> float:
        engine.start("carrying", {"n": 0, "rounds": int(2000 * scale), "payload": payload})
        return seconds(engine.run_until_idle)

    times = [(steps("small"), steps("x" * 5_000_000)) for _ in range(3)]
    return Figure(
        "steps beside an unread 5 MB variable, to those without",
        min(t[1] for t in times) / min(t[0] for t in times),
        "x",
        at_most=1.2,
    )
