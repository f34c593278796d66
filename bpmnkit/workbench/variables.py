"""Which variables a process reads, and which it sets itself."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from bpmnkit.expressions import inspect
from bpmnkit.model import Connector, Element, Error, Escalation, FormField, MultiInstance, Parameter, Process
from bpmnkit.workbench.parts import expressions, with_root

_PROVIDED = {"loopCounter", "nrOfInstances", "nrOfActiveInstances", "nrOfCompletedInstances", "externalTask"}
_SHORTEST_TYPO = 5  # shorter names are often one letter apart by design


class Variables:
    def __init__(self, process: Process) -> None:
        self.readers: dict[str, list[Element]] = defaultdict(list)
        self.writers: dict[str, list[Element]] = defaultdict(list)
        self.local = set(_PROVIDED)
        for element in with_root(process):
            for name in reads(element):
                self.readers[name].append(element)
            for name in dict.fromkeys([*asked(element), *_computed(element)]):
                self.writers[name].append(element)
            self.local.update(_local(element))

    def meant(self, name: str) -> str | None:
        """The variable that is set, if this name is set nowhere and looks like a typo of it."""
        if name in self.writers or name in self.local or len(self.readers.get(name, ())) > 2:
            return None
        return next((known for known in self.writers if _is_typo(name, known)), None)


def reads(element: Element) -> list[str]:
    return sorted({name for part in expressions(element) for name in inspect(part.value).reads})


def asked(element: Element) -> list[str]:
    """What the element declares that a person or a service gives it."""
    names = [field.id for field in element.form.fields if not _is_read_only(field)] if element.form else []
    names += (element.user_task.data_outputs or {}).values() if element.user_task else []
    return names + ([element.result_variable] if element.result_variable else [])


def _is_read_only(field: FormField) -> bool:
    return (field.constraints.get("readonly", "false") or "").strip().lower() != "false"


def outputs(element: Element) -> list[Parameter]:
    connector = element.implementation
    return [*(connector.outputs if isinstance(connector, Connector) else ()), *element.outputs]


def _computed(element: Element) -> Iterator[str]:
    names = [element.initiator, *(parameter.name for parameter in outputs(element))]
    names += [transfer.target for transfer in element.call.outputs] if element.call else []
    names += [name for part in expressions(element) for name in sorted(inspect(part.value).writes)]
    if isinstance(event := element.event, Error | Escalation):
        names += [event.code_variable, event.message_variable if isinstance(event, Error) else None]
    if isinstance(element.loop, MultiInstance):
        names.append(element.loop.output_collection)
    return filter(None, names)


def _local(element: Element) -> Iterable[str]:
    names = [parameter.name for parameter in element.inputs]
    if isinstance(element.loop, MultiInstance) and element.loop.element_variable:
        names.append(element.loop.element_variable)
    return names


def _is_typo(name: str, known: str) -> bool:
    """One slip of the fingers apart. A plural, a number or a leading letter makes another name, not a typo."""
    if name.lower() == known.lower():
        return True
    if len(known) < _SHORTEST_TYPO or abs(len(name) - len(known)) > 1 or name[0] != known[0]:
        return False
    if re.sub(r"\d|s$", "", name) == re.sub(r"\d|s$", "", known):
        return False
    same = sum(block.size for block in SequenceMatcher(None, name, known).get_matching_blocks())
    return same == max(len(name), len(known)) - 1
