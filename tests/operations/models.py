"""A process that waits in every way at once, in every kind of scope, and what it takes to finish it."""

import re
from contextlib import suppress
from datetime import timedelta

from bpmnkit import Conflict, NotFound
from tests.bpmn import flows, job, line, model, service, timer, user_task

DECLARATIONS = '<message id="paid" name="Paid"/><message id="never" name="Never"/><signal id="go" name="Go"/>'
MESSAGE, NEVER = '<messageEventDefinition messageRef="paid"/>', '<messageEventDefinition messageRef="never"/>'
SIGNAL = '<signalEventDefinition signalRef="go"/>'
CONDITION = "<conditionalEventDefinition><condition>${ready}</condition></conditionalEventDefinition>"
WAIT_KINDS = {
    "async-before", "async-after", "timer", "external", "task", "message", "signal", "conditional", "receive", "call",
}  # fmt: skip


def catch(id, definition):
    return f'<intermediateCatchEvent id="{id}">{definition}</intermediateCatchEvent>'


def boundary(id, host, definition, attributes=""):
    return f'<boundaryEvent id="{id}" attachedToRef="{host}" {attributes}>{definition}</boundaryEvent>'


def times(count, sequential=False):
    cardinality = f"<loopCardinality>{count}</loopCardinality>"
    return f'<multiInstanceLoopCharacteristics isSequential="{str(sequential).lower()}">{cardinality}</multiInstanceLoopCharacteristics>'  # noqa: E501


def subprocess(id, body, loop=""):
    return f'<subProcess id="{id}">{loop}{body}</subProcess>'


def call(id, process, body=""):
    passing = '<extensionElements><camunda:in variables="all"/></extensionElements>'
    return f'<callActivity id="{id}" calledElement="{process}">{passing}{body}</callActivity>'


def external(id, body=""):
    return f'<serviceTask id="{id}" camunda:type="external" camunda:topic="ship">{body}</serviceTask>'


def parallel(name, *elements, then=()):
    """The elements side by side, and `then` some more after the join."""
    ids = [re.search(r'\bid="([^"]+)"', element)[1] for element in (*elements, *then)]
    fork, join = f"{name}_fork", f"{name}_join"
    return "".join(
        [
            f'<startEvent id="{name}_start"/><parallelGateway id="{fork}"/><parallelGateway id="{join}"/>',
            f'<endEvent id="{name}_end"/>',
            *elements,
            *then,
            flows(f"{name}_start", fork),
            *(flows(fork, id, join) for id in ids[: len(elements)]),
            flows(join, *ids[len(elements) :], f"{name}_end"),
        ]
    )


def _choice(n):
    """An event-based gateway, and an inclusive join at which one token waits for the other."""
    return subprocess(
        f"{n}_choice",
        f'<startEvent id="{n}_in"/><inclusiveGateway id="{n}_split"/><eventBasedGateway id="{n}_race"/>'
        f'<inclusiveGateway id="{n}_merge"/><endEvent id="{n}_out"/>'
        + catch(f"{n}_won", MESSAGE)
        + catch(f"{n}_lost", timer("P300D"))
        + flows(f"{n}_in", f"{n}_split", f"{n}_race", f"{n}_won", f"{n}_merge", f"{n}_out")
        + flows(f"{n}_race", f"{n}_lost", f"{n}_merge")
        + flows(f"{n}_split", f"{n}_merge"),
    )


def _undoable(n):
    """Work that is done, and is compensated once the wait is over."""
    return subprocess(
        f"{n}_saga",
        line(
            service(f"{n}_book", "work"),
            catch(f"{n}_regret", SIGNAL),
            f'<intermediateThrowEvent id="{n}_undo"><compensateEventDefinition/></intermediateThrowEvent>',
            start=f"{n}_begin",
            end=f"{n}_finish",
        )
        + boundary(f"{n}_booked", f"{n}_book", "<compensateEventDefinition/>")
        + service(f"{n}_refund", "count", 'isForCompensation="true"')
        + f'<association sourceRef="{n}_booked" targetRef="{n}_refund"/>',
    )


def every_wait(n, then=()):
    return (
        parallel(
            n,
            job(f"{n}_before", "work"),
            service(f"{n}_after", "work", 'camunda:asyncAfter="true"'),
            catch(f"{n}_timer", timer("PT1H")),
            external(f"{n}_external"),
            user_task(f"{n}_review", 'camunda:candidateGroups="clerks"'),
            catch(f"{n}_message", MESSAGE),
            catch(f"{n}_signal", SIGNAL),
            catch(f"{n}_condition", CONDITION),
            f'<receiveTask id="{n}_receive"/>',
            f'<task id="{n}_early"/>',
            _choice(n),
            _undoable(n),
            then=then,
        )
        + boundary(f"{n}_overdue", f"{n}_review", timer("P300D"))
        + f'<endEvent id="{n}_gave_up"/>{flows(f"{n}_overdue", f"{n}_gave_up")}'
        + f'<subProcess id="{n}_aside" triggeredByEvent="true">'
        + f'<startEvent id="{n}_stop">{NEVER}</startEvent></subProcess>'
    )


def files(version=1):
    """Version 2 renames nearly everything, and counts each scope's end."""
    v = "" if version == 1 else "new_"

    def waits(name):
        return every_wait(v + name, then=[service(f"{name}_counted", "count")] if v else [])

    main = parallel(
        "main",
        subprocess(f"{v}outer", line(subprocess(f"{v}inner", waits("nested")), start="in", end="out")),
        subprocess(f"{v}each", waits("twice"), times(2)),
        user_task(f"{v}turns", body=times(2, sequential=True)),
        external(f"{v}many", times(40)),
        call(f"{v}call", "child"),
    )
    return model(main, declarations=DECLARATIONS), model(waits("called"), id="child", declarations=DECLARATIONS)


def mapping():
    def ids(version):
        found = [id for file in files(version) for id in re.findall(r'\bid="([^"]+)"', file.decode())]
        return {id.replace("new_", ""): id for id in found}

    new = ids(2)
    return {id: new[id] for id in ids(1) if new.get(id, id) != id}


def bind(engine):
    """Returns the elements at which `count` has run, once for each run."""
    counted = {}
    engine.handler("work")(lambda ctx: None)
    engine.handler("count")(lambda ctx: counted.update({ctx.idempotency_key: ctx.element_id}))
    return counted


def nudge(engine, clock):
    """Let everything happen that any instance waits for, except for its jobs."""
    clock.advance(timedelta(hours=1))
    for task in engine.tasks.list():
        engine.tasks.complete(task.id, actor=task.assignee)
    for task in engine.external.list():
        engine.external.complete(task.id)
    engine.correlate("Paid", all=True)
    engine.signal("Go")
    for instance in engine.instances.list(status="active"):
        with suppress(Conflict, NotFound):  # a worker has just ended it
            engine.instances.set_variables(instance.id, {"ready": True})
            for wait in engine.instances.waits(instance.id):
                if wait.kind == "receive":
                    engine.instances.trigger(instance.id, wait.element_id)


def finish(engine, clock):
    for _ in range(3):
        nudge(engine, clock)
        engine.run_until_idle()
