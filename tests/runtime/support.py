"""BPMN fragments beyond those of tests/bpmn.py, and a way to look at a running model."""

from xml.sax.saxutils import escape

from tests.bpmn import flows, line, model, user_task

DECLARATIONS = "".join(
    f'<message id="message{name}" name="{name}"/><signal id="signal{name}" name="{name}"/>'
    f'<error id="error{name}" errorCode="{name}"/><escalation id="escalation{name}" escalationCode="{name}"/>'
    for name in "AB"
)
ASYNC = 'camunda:asyncBefore="true"'
COMPENSATE, CANCEL, TERMINATE = (f"<{kind}EventDefinition/>" for kind in ("compensate", "cancel", "terminate"))


def event(kind, name=None, attributes=""):
    """A message, signal, error or escalation, by the name A or B."""
    reference = f'{kind}Ref="{kind}{name}"' if name else ""
    return f"<{kind}EventDefinition {reference} {attributes}/>"


def condition(text, attributes=""):
    return (
        f"<conditionalEventDefinition {attributes}><condition>{escape(text)}</condition></conditionalEventDefinition>"
    )


def element(kind, id, body="", attributes=""):
    return f'<{kind} id="{id}" {attributes}>{body}</{kind}>'


def catch(id, definition):
    return element("intermediateCatchEvent", id, definition)


def throw(id, definition):
    return element("intermediateThrowEvent", id, definition)


def assign(id, variable, expression, body=""):
    attributes = f'camunda:expression="{escape(expression)}" camunda:resultVariable="{variable}"'
    return element("serviceTask", id, body, attributes)


def call(id, process, body=""):
    return element("callActivity", id, body, f'calledElement="{process}"')


def subprocess(id, *steps, also="", kind="subProcess"):
    """The steps in a line, and `also` beside them."""
    return element(kind, id, also + line(*steps, start=f"{id}Start", end=f"{id}End"))


def boundary(id, host, definition, interrupting=True, to=None):
    """It leads `to` an element, or else to a user task of its own, named after it: `lateTask` for `late`."""
    attributes = f'attachedToRef="{host}" cancelActivity="{str(interrupting).lower()}"'
    path = flows(id, to) if to else user_task(f"{id}Task") + flows(id, f"{id}Task")
    return element("boundaryEvent", id, definition, attributes) + path


def event_subprocess(id, definition, interrupting=True):
    """It holds one user task, named after it."""
    start = element("startEvent", f"{id}Start", definition, f'isInterrupting="{str(interrupting).lower()}"')
    body = start + user_task(f"{id}Task") + flows(f"{id}Start", f"{id}Task")
    return element("subProcess", id, body, 'triggeredByEvent="true"')


def compensated_by(host, handler, kind="serviceTask"):
    return (
        element("boundaryEvent", f"{host}Undone", COMPENSATE, f'attachedToRef="{host}"')
        + element(kind, handler, attributes='isForCompensation="true"')
        + f'<association id="{host}Link" sourceRef="{host}Undone" targetRef="{handler}"/>'
    )


def when(source, target, text, attributes=""):
    test = f"<conditionExpression {attributes}>{escape(text)}</conditionExpression>"
    return element("sequenceFlow", f"{source}-{target}", test, f'sourceRef="{source}" targetRef="{target}"')


def each(attributes="", body=""):
    over = 'camunda:collection="${items}" camunda:elementVariable="item"'
    return f"<multiInstanceLoopCharacteristics {over} {attributes}>{body}</multiInstanceLoopCharacteristics>"


def extensions(*parts):
    return f"<extensionElements>{''.join(parts)}</extensionElements>"


def mappings(inputs=None, outputs=None):
    parameters = [
        f'<camunda:{side}Parameter name="{name}">{value}</camunda:{side}Parameter>'
        for side, values in (("input", inputs), ("output", outputs))
        for name, value in (values or {}).items()
    ]
    return f"<camunda:inputOutput>{''.join(parameters)}</camunda:inputOutput>"


def listener(event, handler, kind="execution"):
    return f'<camunda:{kind}Listener event="{event}" delegateExpression="${{{handler}}}"/>'


def deploy(engine, *parts, id="main"):
    return engine.deploy(model(*parts, id=id, declarations=DECLARATIONS))


def start(engine, *parts, **variables):
    deploy(engine, *parts)
    return Running(engine, engine.start("main", variables).id)


def recorded(engine, what=lambda ctx: ctx.name):
    """A list that gets an entry for each call that has no handler of its own."""
    calls = []
    engine.fallback_handler(lambda ctx: calls.append(what(ctx)))
    return calls


def raising(error):
    def handler(ctx):
        raise error

    return handler


class Running:
    """An instance, with the open tasks of all that it called."""

    def __init__(self, engine, id):
        self.engine, self.id = engine, id

    @property
    def status(self):
        return self.engine.instances.get(self.id).status

    @property
    def variables(self):
        return self.engine.instances.variables(self.id)

    @property
    def tasks(self):
        return sorted(task.element_id for task in self.engine.tasks.list())

    @property
    def waits(self):
        return sorted(wait.element_id for wait in self.engine.instances.waits(self.id))

    def task(self, element_id, nth=0):
        return [task for task in self.engine.tasks.list() if task.element_id == element_id][nth]

    def complete(self, element_id, nth=0, **variables):
        self.engine.tasks.complete(self.task(element_id, nth).id, variables)

    def set(self, **variables):
        self.engine.instances.set_variables(self.id, variables)
