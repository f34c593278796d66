"""Random nestings of every construct. All are sound: left alone, no token is ever stuck."""

from itertools import count

from tests.bpmn import flows, model, timer
from tests.runtime import support as bpmn
from tests.runtime.support import element

TRIGGERS = [
    bpmn.event("message", "A"),
    bpmn.event("signal", "A"),
    timer("PT1H"),
    timer("R2/PT1H", "timeCycle"),
    bpmn.condition("${flag}", 'camunda:variableName="flag"'),
]
LOOPS = [
    bpmn.each(),
    bpmn.each(bpmn.ASYNC),
    bpmn.each('isSequential="true"'),
    bpmn.each('bpmnkit:maxActive="2" bpmnkit:outputCollection="results" bpmnkit:outputElement="${item}"'),
    bpmn.each(body="<completionCondition>${nrOfCompletedInstances == 2}</completionCondition>"),
    '<standardLoopCharacteristics loopMaximum="2"/>',
]
FLAGS = [bpmn.ASYNC, 'camunda:asyncAfter="true"']
MAPPINGS = bpmn.mappings({"own": "${large}"}, {"copy": "${own}"})
LISTENERS = bpmn.listener("start", "listen") + bpmn.listener("end", "listen")


class Builder:
    """Each block is its XML, and the ids of its first and last elements."""

    def __init__(self, random):
        self.random, self.numbers, self.processes = random, count(), {}
        self.process("main", depth=3)

    def files(self, name):
        attributes = f'name="{name}"'
        return [
            (f"{id}.bpmn", model(body, id=id, declarations=bpmn.DECLARATIONS, attributes=attributes))
            for id, body in self.processes.items()
        ]

    def id(self):
        return f"e{next(self.numbers)}"

    def maybe(self, chance, *options):
        return self.random.choice(options) if self.random.random() < chance else ""

    def process(self, id, depth):
        self.processes[id] = self.scope(depth)
        return id

    def scope(self, depth, ending=""):
        start, end = self.id(), self.id()
        blocks = [self.block(depth) for _ in range(self.random.randint(1, 3))]
        ends = [start, *(id for _, first, last in blocks for id in (first, last)), end]
        links = "".join(flows(*pair) for pair in zip(ends[::2], ends[1::2], strict=True))
        ending = ending or self.maybe(0.2, bpmn.TERMINATE, bpmn.event("escalation", "A"))
        events = element("startEvent", start) + element("endEvent", end, ending)
        beside = self.maybe(0.2, bpmn.event_subprocess(self.id(), *self.trigger("B")))
        return events + "".join(xml for xml, _, _ in blocks) + links + beside

    def trigger(self, name):
        """An event that something may catch on the side, and whether it interrupts."""
        definition = self.random.choice([*TRIGGERS, bpmn.event("escalation", "A"), bpmn.event("error", "A")])
        interrupting = "error" in definition or self.random.random() < 0.5
        return definition.replace("messageA", f"message{name}").replace("signalA", f"signal{name}"), interrupting

    def block(self, depth):
        kinds = [self.event, self.activity, self.activity, *([self.activity, self.branches] if depth else [])]
        return self.random.choice(kinds)(depth)

    def event(self, depth):
        id = self.id()
        thrown = [bpmn.COMPENSATE, bpmn.COMPENSATE, bpmn.event("signal", "A"), bpmn.event("escalation", "A")]
        options = [bpmn.throw(id, one) for one in thrown] + [bpmn.catch(id, one) for one in TRIGGERS[:3]]
        return self.random.choice(options), id, id

    def branches(self, depth):
        kind, split, join = self.random.choice(["parallelGateway", "inclusiveGateway"]), self.id(), self.id()
        xml = element(kind, split) + element(kind, join)
        for body, first, last in (self.block(depth - 1) for _ in range(2)):
            xml += body + flows(split, first) + flows(last, join)
        return xml, split, join

    def activity(self, depth):
        id, merge = self.id(), self.id()
        kind, attributes, inside, passed = self.work(depth)
        loop = self.maybe(0.3, *LOOPS)
        extensions = bpmn.extensions(passed, self.maybe(0.3, LISTENERS), "" if loop else self.maybe(0.2, MAPPINGS))
        xml = element(kind, id, extensions + loop + inside, f"{attributes} {self.maybe(0.25, *FLAGS)}")
        xml += element("exclusiveGateway", merge) + flows(id, merge) + self.boundaries(id, kind, merge)
        return xml, id, merge

    def work(self, depth):
        kind = self.random.choice(["userTask", "serviceTask", "sendTask", "receiveTask", *["scope"] * (3 * depth)])
        if kind != "scope":
            return kind, 'camunda:type="external" camunda:topic="work"' * (kind == "sendTask"), "", ""
        kind = self.random.choice(["subProcess", "transaction", "callActivity"])
        if kind == "callActivity":
            passed = '<camunda:in variables="all"/><camunda:out source="large" target="returned"/>'
            return kind, f'calledElement="{self.process(self.id(), depth - 1)}"', "", passed
        return kind, "", self.scope(depth - 1, self.maybe(0.5, bpmn.CANCEL) if kind == "transaction" else ""), ""

    def boundaries(self, host, kind, merge):
        xml = bpmn.boundary(self.id(), host, bpmn.CANCEL, to=merge) if kind == "transaction" else ""
        xml += self.maybe(0.4, *(bpmn.compensated_by(host, self.id(), by) for by in ("serviceTask", "userTask")))
        if self.random.random() < 0.4:
            definition, interrupting = self.trigger("A")
            if "escalation" not in definition or kind in ("subProcess", "transaction", "callActivity", "userTask"):
                xml += bpmn.boundary(self.id(), host, definition, interrupting, to=merge if interrupting else None)
        return xml
