"""What the tests of tasks share."""

from datetime import timedelta

from bpmnkit import Actor
from tests.bpmn import flows, line, model, user_task

ALICE, BOB = Actor("alice", ["managers"]), Actor("bob", ["managers"])
SUE, EVE = Actor("sue", ["supervisors"]), Actor("eve", ["guests"])
MANAGERS = 'camunda:candidateGroups="managers"'
HOUR = timedelta(hours=1)


def extensions(*parts):
    return f"<extensionElements>{''.join(parts)}</extensionElements>"


def properties(**values):
    """Extension properties, which become a task's attributes."""
    each = "".join(f'<camunda:property name="{name}" value="{value}"/>' for name, value in values.items())
    return f"<camunda:properties>{each}</camunda:properties>"


def boundary(definition, attributes=""):
    """An event on the task `review`, which leads to the task `aside`."""
    event = f'<boundaryEvent id="event" attachedToRef="review" {attributes}>{definition}</boundaryEvent>'
    return event + user_task("aside") + flows("event", "aside")


def deploy(engine, attributes=MANAGERS, body="", *, then=(), beside="", declarations=""):
    """A process that waits at the task `review`."""
    engine.deploy(model(line(user_task("review", attributes, body), *then), beside, declarations=declarations))


def start(engine, variables=None, **options):
    (task,) = engine.tasks.list(instance_id=engine.start("main", variables, **options).id)
    return task


def offer(engine, attributes=MANAGERS, body="", variables=None, **model):
    deploy(engine, attributes, body, **model)
    return start(engine, variables)


def actions(engine, task):
    """The trail in short. A denied attempt is in brackets."""
    return [f"({record.action})" if record.denied else record.action for record in engine.tasks.audit(task.id)]


def waiting_at(engine, task):
    return sorted(found.element_id for found in engine.tasks.list(instance_id=task.instance_id))


def wait(engine, clock, span):
    clock.advance(span)
    engine.run_until_idle()
