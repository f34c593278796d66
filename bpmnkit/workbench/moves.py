"""What can happen next: to a play that rests, and to an element that has a stand-in."""

from collections.abc import Iterator

from bpmnkit.expressions import inspect
from bpmnkit.model import Element, Error, Escalation, Kind, Process
from bpmnkit.records import Wait
from bpmnkit.workbench import routes
from bpmnkit.workbench.casting import can_wait
from bpmnkit.workbench.conditions import deciding
from bpmnkit.workbench.play import Play
from bpmnkit.workbench.scenarios.format import Answer, Step
from bpmnkit.workbench.stand_ins import Question

ANY_CODE = "ERROR"  # for an event that catches every code
_USUAL_FIRST = ("complete", "message", "trigger", "set", "wait-for", "error", "escalate", "retry")


def moves(play: Play) -> list[tuple[Step, Process]]:
    """The usual ones first: those that move a token on, then those that interrupt."""
    found = [
        (play.is_listening(wait), step, play.instances[wait.instance_id])
        for wait in play.waits
        for step in _at_wait(play, wait)
    ]
    listening = {wait.id for wait in play.waits if play.is_listening(wait)}
    pending = play.pending_jobs
    for job in sorted(play.jobs, key=lambda job: job.due_at):
        if job.status == "failed" or (job in pending and job.due_at > play.now):
            step = Step(verb="retry" if job.status == "failed" else "wait-for", element=job.element_id)
            found.append((job.id in listening, step, play.instances[job.instance_id or ""]))
    found.sort(key=lambda move: (move[0], _USUAL_FIRST.index(move[1].verb)))
    return list({(step.verb, step.element, step.name): (step, process) for _, step, process in found}.values())


def _at_wait(play: Play, wait: Wait) -> Iterator[Step]:
    process, element = play.instances[wait.instance_id], play.element(wait)
    if wait.kind in ("task", "external"):
        yield Step(verb="complete", element=element.id)
        yield from (Step(verb="error", element=element.id, name=code) for code in error_codes(play, process, element))
    if wait.kind == "task":
        yield from (
            Step(verb="escalate", element=element.id, name=code) for code in _codes(process, element, Escalation)
        )
    if wait.kind in ("message", "signal", "receive"):
        yield Step(verb="trigger", element=element.id)
    if wait.kind == "conditional":
        yield Step(verb="set", element=element.id)


def answers(play: Play, question: Question) -> list[Answer]:
    """The usual one first."""
    process, element = question.process, question.element
    if question.kind == "value":
        return [Answer(returns=value) for value in question.values] or [Answer()]
    if question.kind == "flow":
        every = tuple(flow.id for flow in question.flows if flow.id != element.default_flow)
        together = [Answer(takes=every)] * (element.kind is not Kind.EXCLUSIVE_GATEWAY and len(every) > 1)
        return [*(Answer(takes=(flow.id,)) for flow in question.flows), *together]
    waits = question.kind == "held" and (
        any(can_wait(process, scope) for scope in _outwards(process, element)) or _codes(process, element, Escalation)
    )
    errors = [Answer(error=code) for code in error_codes(play, process, element)]
    return [Answer(), *errors, *[Answer(waits=True)] * bool(waits)]


def error_codes(play: Play, process: Process, element: Element) -> list[str]:
    """Those that something catches, and those that a called process is known to throw."""
    return list(dict.fromkeys([*_codes(process, element, Error), *thrown_by_called(play, element)]))


def thrown_by_called(play: Play, element: Element) -> list[str]:
    called = play.bench.project.processes.get(routes.called_id(element) or "")
    return [code for _, code in routes.uncaught(called)] if called else []


def _codes(process: Process, element: Element, kind: type[Error | Escalation]) -> list[str]:
    codes = []
    for catcher in routes.catchers(process, element, kind):
        code = routes.code_of(catcher)
        codes += [code] if code else [ANY_CODE, *_compared(process, getattr(catcher.event, "code_variable", None))]
    return list(dict.fromkeys(codes))


def _compared(process: Process, variable: str | None) -> list[str]:
    """After an event that catches every code, a gateway may tell codes apart."""
    tests = [test for element in process.elements.values() for test in deciding(element)] if variable else []
    values = (value for test in tests for value in inspect(test).compared.get((variable or "",), ()))
    return [value for value in values if value and isinstance(value, str)]


def _outwards(process: Process, element: Element) -> Iterator[Element]:
    while element.kind is not Kind.PROCESS:
        yield element
        element = routes.find(process, element.parent)
    yield element


def as_message(play: Play, step: Step) -> Step:
    """A message goes by its own name, which reads better, unless several elements wait for it."""
    messages = [wait for wait in play.waits if wait.kind == "message"]
    name = next((wait.name for wait in messages if wait.element_id == step.element), None)
    if step.verb != "trigger" or name in (None, step.element) or sum(wait.name == name for wait in messages) > 1:
        return step
    return Step(verb="message", name=name, variables=step.variables)
