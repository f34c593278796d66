"""One case for each feature. A case sets up `count` pieces of work, yields while they are timed, and checks them."""

import io
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from uuid import uuid4

from benchmarks.figures import check
from bpmnkit import Engine
from tests.bpmn import flows, job, line, model, service, timer, user_task

Case = Iterator[Callable[[], object]]

RECEIVE = line('<receiveTask id="t" messageRef="m"/>')
CATCH = line('<intermediateCatchEvent id="t"><signalEventDefinition signalRef="s"/></intermediateCatchEvent>')
NAMES = '<message id="m" name="Paid"/><signal id="s" name="${topic}"/>'


def deploy(engine: Engine, *parts: str, id: str = "main") -> None:
    engine.deploy(model(*parts, id=id, declarations=NAMES))


def ended(engine: Engine, action: Callable[[], object]) -> Case:
    yield action
    check(not engine.instances.count(process="main", status="active"), "an instance has not ended")


def straight(elements: str, engine: Engine, count: int) -> Case:
    """Instances that wait for no caller, started together so that the feature is what is timed, not the disk."""
    deploy(engine, elements)
    variables = [{"n": 0, "order": {"lines": [1, 2, 3], "country": "de"}}] * count
    yield from ended(engine, lambda: (engine.start_many("main", variables), engine.run_until_idle()))


def script(language: str, source: str) -> str:
    attributes = f'scriptFormat="{language}" camunda:resultVariable="total"'
    return line(f'<scriptTask id="t" {attributes}><script>{source}</script></scriptTask>')


def gateway(kind: str) -> str:
    condition = "<conditionExpression>${n lt 1}</conditionExpression>"
    branches = (
        f'<task id="{id}"/><sequenceFlow id="to-{id}" sourceRef="split" targetRef="{id}">{condition}</sequenceFlow>'
        + flows(id, "join")
        for id in "abc"
    )
    frame = f'<startEvent id="start"/><{kind} id="split"/><{kind} id="join"/><endEvent id="end"/>'
    return frame + "".join(branches) + flows("start", "split") + flows("join", "end")


def deploying(engine: Engine, count: int) -> Case:
    content = model(line(*(job(f"t{n}", "inc") for n in range(count))), id="large", attributes=f'name="{uuid4()}"')
    yield lambda: check(engine.deploy(content).changed, "nothing was deployed")


def calls(engine: Engine, count: int) -> Case:
    deploy(engine, line(service("t", "inc")), id="called")
    passing = '<extensionElements><camunda:in variables="all"/><camunda:out variables="all"/></extensionElements>'
    yield from straight(line(f'<callActivity id="c" calledElement="called">{passing}</callActivity>'), engine, count)


def outbox(engine: Engine, count: int) -> Case:
    delivered = []
    engine.handler("send")(lambda ctx: ctx.outbox.send("notices", {"n": ctx["n"]}))
    engine.relay("notices")(delivered.append)
    yield from straight(line(service("t", "send")), engine, count)
    check(len(delivered) == count, "a message was not delivered")


def messages(verb: str, by: Callable[[str], dict], engine: Engine, count: int) -> Case:
    deploy(engine, RECEIVE)
    keys = [uuid4().hex for _ in range(count)]
    engine.start_many("main", [{"order": key} for key in keys], business_keys=keys)
    yield from ended(engine, lambda: [getattr(engine, verb)("Paid", **by(key)) for key in keys])


def broadcast(engine: Engine, count: int) -> Case:
    deploy(engine, CATCH)
    engine.start_many("main", [{"topic": "Recall"}] * count)
    yield from ended(engine, lambda: engine.signal("Recall"))


def triggers(engine: Engine, count: int) -> Case:
    children = f"<multiInstanceLoopCharacteristics><loopCardinality>{count}</loopCardinality>"
    deploy(engine, line(f'<receiveTask id="t">{children}</multiInstanceLoopCharacteristics></receiveTask>'))
    id = engine.start("main").id
    yield from ended(engine, lambda: [engine.instances.trigger(id, "t") for _ in range(count)])


def external(engine: Engine, count: int) -> Case:
    def work() -> None:
        while tasks := engine.external.fetch_and_lock("worker", "ship", limit=100):
            for task in tasks:
                engine.external.complete(task.id, {"n": 1}, worker_id="worker")

    deploy(engine, line('<serviceTask id="t" camunda:type="external" camunda:topic="ship"/>'))
    engine.start_many("main", [{"n": 0}] * count)
    yield from ended(engine, work)


def migration(engine: Engine, count: int) -> Case:
    deploy(engine, line(user_task("old")), id="moving")
    ids = [instance.id for instance in engine.start_many("moving", [{"n": 0}] * count)]
    deploy(engine, line(user_task("new")), id="moving")
    yield lambda: engine.instances.migrate(ids, mapping={"old": "new"})
    check(not engine.tasks.count(element_id="old"), "a task was not moved")


def past(engine: Engine, count: int) -> list[str]:
    engine.history.purge(older_than=timedelta(0))
    deploy(engine, line(*(service(f"t{n}", "inc") for n in range(5))), id="past")
    return [instance.id for instance in engine.start_many("past", [{"n": 0}] * count)]


def timelines(engine: Engine, count: int) -> Case:
    ids = past(engine, count)
    yield lambda: check(all(engine.history.list(instance_id=id) for id in ids), "a timeline is empty")


def export(engine: Engine, count: int) -> Case:
    past(engine, count)
    yield lambda: check(engine.history.export(io.StringIO(), process="past") == count, "the export is short")


def purge(engine: Engine, count: int) -> Case:
    past(engine, count)
    yield lambda: check(engine.history.purge(older_than=timedelta(0)) == count, "instances are left")


CORRELATING = {
    "correlate by business key": partial(messages, "correlate", lambda key: {"business_key": key}),
    "correlate by variable": partial(messages, "correlate", lambda key: {"match": {"order": key}}),
    "publish by business key": partial(messages, "publish", lambda key: {"business_key": key, "message_id": key}),
    "signal, each receiver": broadcast,
}
CASES: dict[str, Callable[[Engine, int], Case]] = {
    "parse and deploy, each task": deploying,
    "expression": partial(straight, script("juel", "${order.country.toUpperCase() == 'DE' ? order.lines[2] * 2 : 0}")),
    "JavaScript": partial(straight, script("javascript", "order.lines[2] * 2")),
    "Python script": partial(straight, script("python", "order['lines'][2] * 2")),
    "exclusive gateways": partial(straight, gateway("exclusiveGateway")),
    "inclusive gateways": partial(straight, gateway("inclusiveGateway")),
    "call activity": calls,
    "timer": partial(straight, line(f'<intermediateCatchEvent id="t">{timer("PT0S")}</intermediateCatchEvent>')),
    "outbox message": outbox,
    **CORRELATING,
    "trigger, each child": triggers,
    "external task": external,
    "migration": migration,
    "timeline": timelines,
    "export": export,
    "purge": purge,
}
