"""Writes scenarios as YAML, with the names that the diagram shows."""

import os
import re
from itertools import groupby
from pathlib import Path
from textwrap import indent
from typing import Any

import yaml
from msgspec.structs import asdict

from bpmnkit.errors import BpmnkitError, InvalidInput
from bpmnkit.workbench.casting import flow_label
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.routes import called_id
from bpmnkit.workbench.scenarios.format import ON_ELEMENTS, Answer, Expectation, Scenario, Step
from bpmnkit.workbench.scenarios.reading import read_suite


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


class _Block(dict[str, Any]):
    """A mapping that gets a line for each key, however short it is."""


_Dumper.add_representer(_Block, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, False))
# Text that YAML 1.1 would leave bare, and that we would read back as a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?\d+(\.\d+)?[eE][-+]?\d+$"), "-0123456789")


def suite_text(project: Project, scenarios: list[Scenario], folder: Path = Path()) -> str:
    """A file of scenarios that is to lie in this folder."""
    model = Path(os.path.relpath(project.main.name, folder)).as_posix()
    return _dump(_Block(model=model, scenarios=[_scenario(project, scenario) for scenario in scenarios]))


def with_added(path: Path, project: Project, scenarios: list[Scenario]) -> str:
    """What a file is to hold once the scenarios are added. All that it has stays as it was written."""
    if not path.exists() or not path.read_bytes().strip():
        return suite_text(project, scenarios, path.parent)
    try:
        before, old = read_suite(path), path.read_bytes().decode()
        dash = re.search(r"^( *)- ", old[old.lower().index("scenarios:") :], re.MULTILINE)
        added = _dump([_scenario(project, scenario) for scenario in scenarios])
        text = old + "\n" * (2 - old.endswith("\n")) + indent(added, dash[1] if dash else "")
        fits = len(read_suite(path, text.encode()).scenarios) == len(before.scenarios) + len(scenarios)
    except (BpmnkitError, ValueError):
        fits = False
    if not fits or not before.models[0].samefile(project.main.name):
        raise InvalidInput(
            f"{path} exists, and does not end in a valid list of this model's scenarios; name a new file"
        )
    return text


def _dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=116)


def _filled(**members: Any) -> _Block:
    return _Block({name.replace("_", "-"): value for name, value in members.items() if value not in (None, {}, [], ())})


def _scenario(project: Project, scenario: Scenario) -> _Block:
    steps = list(scenario.steps)
    last = steps.pop().expect if steps and steps[-1].verb == "expect" else None
    stand_ins = {project.label(key): _answers(project, key, each) for key, each in scenario.stand_ins.items()}
    several = len(project.main.model.processes) > 1 or project.main.draft
    return _filled(
        name=scenario.name,
        process=scenario.process if several else None,
        draft=bool(project.errors) or None,
        start=scenario.start and project.label(scenario.start),
        time=scenario.time and scenario.time.isoformat(),
        business_key=scenario.business_key,
        variables=scenario.variables,
        stand_ins=_Block({key: answers for key, answers in stand_ins.items() if answers}),
        refused=scenario.refused,
        steps=[_step(project, step) for step in steps],
        expect=last and _expectation(project, last),
    )


def _answers(project: Project, key: str, answers: tuple[Answer, ...]) -> Any:
    """As short as it can be said: the last answer repeats, and one that does nothing is what happens anyway."""
    written: list[Any] = []
    replaces_process = key in project.elements and called_id(project.elements[key]) in project.processes
    for picks in (False, True):
        own = (_answer(project, key, answer) for answer in answers if (answer.takes is not None) == picks)
        runs = [(answer, len(list(same))) for answer, same in groupby(own)]
        written += [answer | {"times": count} if count > 1 else answer or "succeeds" for answer, count in runs[:-1]]
        written += [answer or "succeeds" for answer, _ in runs[-1:] if answer or len(runs) > 1 or replaces_process]
    return written[0] if len(written) == 1 else written


def _answer(project: Project, key: str, answer: Answer) -> dict[str, Any]:
    if answer.takes is not None:
        process = next(each for each in project.processes.values() if key in each.elements)
        element = process.elements[key]
        labels = [flow_label(process, element, flow) for flow in element.outgoing if flow.id in answer.takes]
        return {"takes": labels[0] if len(labels) == 1 else labels or list(answer.takes)}
    members = _filled(error=answer.error, message=answer.message, fails=answer.fails, waits=answer.waits or None)
    return {**members, **({} if answer.returns in (None, {}) else {"returns": answer.returns})}


def _step(project: Project, step: Step) -> _Block:
    element = step.element and project.label(step.element)
    if step.verb == "set":
        return _Block(set=step.variables, **_filled(at=element))
    main = {step.verb: element} if step.verb in ON_ELEMENTS else {step.verb: step.name, "at": element}
    return _Block(
        {key: value for key, value in main.items() if value}
        | _filled(**{"with": step.variables}, reason=step.reason, refused=step.refused)
        | _filled(expect=step.expect and _expectation(project, step.expect))
    )


def _expectation(project: Project, expectation: Expectation) -> _Block:
    members = asdict(expectation)
    return _filled(**members | {k: list(map(project.label, v)) for k, v in members.items() if isinstance(v, tuple)})
