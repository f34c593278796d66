"""Names and settings that are valid, but do not do what their author meant."""

from collections.abc import Iterator

from bpmnkit.errors import Problem
from bpmnkit.expressions import inspect
from bpmnkit.expressions.schedules import has_numeric_weekday
from bpmnkit.model import Element, Flow, MultiInstance, Process, Signal, Timer
from bpmnkit.workbench.check.findings import warning
from bpmnkit.workbench.parts import expressions, parts
from bpmnkit.workbench.variables import Variables


def check(process: Process) -> Iterator[Problem]:
    variables = Variables(process)
    for element in process.elements.values():
        yield from _typos(process, element, variables)
        yield from _idle_retry_cycle(process, element)
        yield from _weekdays(process, element)


def _typos(process: Process, element: Element, variables: Variables) -> Iterator[Problem]:
    for expression, holder, _ in expressions(element):
        for name in sorted(inspect(expression).reads):
            if meant := variables.meant(name):
                at = holder if isinstance(holder, Flow) else element
                yield warning(process, at, f"nothing in the model sets '{name}'", f"did you mean '{meant}'?")


def _idle_retry_cycle(process: Process, element: Element) -> Iterator[Problem]:
    subjects: list[Element | MultiInstance] = [element]
    subjects += [element.loop] if isinstance(element.loop, MultiInstance) else []
    if not any(subject.retry_cycle for subject in subjects):
        return
    waits = any(isinstance(part.value, Timer) for part in parts(element))
    deferred = isinstance(element.event, Signal) and element.event.asynchronous
    if not (waits or deferred or any(subject.async_before or subject.async_after for subject in subjects)):
        cause = "the retry cycle has no effect, since the element makes no job"
        yield warning(process, element, cause, 'tick "Asynchronous before", or remove the cycle')


def _weekdays(process: Process, element: Element) -> Iterator[Problem]:
    for timer, _, _ in parts(element):
        if isinstance(timer, Timer) and timer.kind == "cycle" and has_numeric_weekday(timer.value.text):
            cause = f"'{timer.value.text}' gives a weekday by number: 1 is Sunday here, but Monday in Camunda 7.24"
            yield warning(process, element, cause, "write day names, such as MON-FRI")
