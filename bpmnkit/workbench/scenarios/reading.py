"""Finds and reads files of scenarios. Every mistake in one is reported at once, with its line."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NewType, get_args

from msgspec.structs import fields, replace

from bpmnkit.errors import InvalidInput, ModelError
from bpmnkit.expressions.errors import suggestion
from bpmnkit.model import Element, External
from bpmnkit.parser import read_sources
from bpmnkit.parser.documents import read_document
from bpmnkit.workbench.bench import START
from bpmnkit.workbench.casting import flow_label, flows_named, is_blank, is_lacking, is_open, stand_in_names
from bpmnkit.workbench.names import title
from bpmnkit.workbench.parts import with_root
from bpmnkit.workbench.project import Project
from bpmnkit.workbench.scenarios.durations import later
from bpmnkit.workbench.scenarios.files import is_scenario_file
from bpmnkit.workbench.scenarios.format import (
    ON_ELEMENTS,
    WITH_AT,
    Answer,
    ElementId,
    Expectation,
    Scenario,
    Step,
    Verb,
)
from bpmnkit.workbench.scenarios.shapes import Shapes, Unreadable, Where

_Key = NewType("_Key", str)
_Refusal = NewType("_Refusal", str)
_VERBS = get_args(Verb)
_PEOPLE = {"as": str, "groups": tuple[str, ...], "attributes": dict[str, Any], "evidence": tuple[str, ...]}
_STEP: dict[str, Any] = {
    **{verb: ElementId if verb in ON_ELEMENTS else str for verb in _VERBS},
    "set": dict[str, Any],
    "expect": Expectation,
    "at": ElementId,
    "with": dict[str, Any],
    "reason": str,
    "refused": _Refusal,
    **_PEOPLE,
}
_SCENARIO: dict[str, Any] = {field.name: field.type for field in fields(Scenario) if field.name != "line"}
_SCENARIO |= {"stand_ins": dict[_Key, tuple[Answer, ...]], "refused": _Refusal, "expect": Expectation}
_FILE = {"model": tuple[str, ...], "scenarios": tuple[Scenario, ...]}


class Suite(NamedTuple):
    file: Path
    models: tuple[Path, ...]
    scenarios: list[tuple[Project, Scenario]]


def find_suites(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the `*.scenarios.yaml` files in it, and a model for those beside it with its name."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            below = (file for file in path.rglob("*") if is_scenario_file(file))
            files = [file for file in below if not any(part[0] == "." for part in file.relative_to(path).parts)]
        elif path.suffix.lower() == ".bpmn":
            files = [f for f in path.parent.glob("*") if is_scenario_file(f) and f.name.startswith(f"{path.stem}.")]
        else:
            files = [path]
        if not files:
            raise InvalidInput(f"there is no *.scenarios.yaml file for {path}; `bpmnkit run --save` writes one")
        found += sorted(files)
    return list({path.resolve(): path for path in found}.values())


def read_suite(path: Path, content: bytes | None = None) -> Suite:
    """Raises `ModelError`."""
    document = read_document(read_sources(path)[0][1] if content is None else content, str(path))
    reader = _Reader(Shapes(document, str(path), START), path)
    with suppress(Unreadable):
        return reader.suite(document.data)
    raise ModelError(sorted(reader.shapes.problems, key=lambda problem: problem.line or 0))


class _Reader:
    project: Project

    def __init__(self, shapes: Shapes, path: Path) -> None:
        self.shapes, self._path = shapes, path
        self._models: tuple[Path, ...] = ()
        self._projects: dict[str | None, Project] = {}
        shapes.special |= {
            Scenario: self._scenario,
            Step: self._step,
            Answer: self._answer,
            Expectation: self._expectation,
            ElementId: lambda value, where: self.project.resolve(shapes.read(str, value, where)),
            _Key: lambda value, where: self._key(value.strip()),
            _Refusal: lambda value, where: "" if value is True else shapes.read(str, value, where),
        }

    def suite(self, data: Any) -> Suite:
        keys = self.shapes.keys(_FILE, data, ())
        for name in _FILE:
            if not keys.get(name) or not data[keys[name]]:
                raise self.shapes.refuse(
                    (), f"the file has no `{name}`", "it needs `model:` and a list of `scenarios:`"
                )
        models = self.shapes.read(_FILE["model"], data[keys["model"]], (keys["model"],))
        self._models = tuple(self._path.parent / model.replace("\\", "/") for model in models)
        self._open(None, (keys["model"],))
        scenarios = self.shapes.members(_FILE, data, ())["scenarios"]
        return Suite(self._path, self._models, list(scenarios))

    def _open(self, process: str | None, where: Where) -> None:
        try:
            self.project = self._projects.get(process) or Project(self._models[0], process, self._models[1:])
        except InvalidInput as error:
            raise self.shapes.refuse(where, str(error)) from None
        self._projects[process] = self.project

    def _scenario(self, value: Any, where: Where) -> tuple[Project, Scenario]:
        key = self.shapes.keys(_SCENARIO, value, where).get("process")
        self._open(key and self.shapes.read(str, value[key], (*where, key)), (*where, key or 0))
        given, line = self.shapes.members(_SCENARIO, value, where), self.shapes.document.line(*where)
        if given.get("start", self.project.process.root.start_events[0]) not in self.project.process.root.start_events:
            raise self.shapes.refuse(where, f"'{given['start']}' is not a start event of {self.project.process.id}")
        if expect := given.pop("expect", None):
            last = Step(verb="expect", expect=expect, line=self._line(value, "expect", where))
            given["steps"] = (*given.get("steps", ()), last)
        given["stand_ins"] = {key: self._fitted(key, each) for key, each in given.get("stand_ins", {}).items()}
        defaults: dict[str, Any] = {"name": f"the scenario on line {line}", "line": line}
        return self.project, replace(Scenario(**defaults | given), process=self.project.process.id)

    def _line(self, value: Any, name: str, where: Where) -> int:
        return self.shapes.document.line(*where, self.shapes.keys(_SCENARIO, value, where)[name])

    def _step(self, value: Any, where: Where) -> Step:
        given = self.shapes.members(_STEP, value, where)
        verbs = [name for name in given if name in _VERBS and name != "expect"] or ["expect"] * ("expect" in given)
        if len(verbs) != 1:
            raise InvalidInput(f"a step does one of {', '.join(_VERBS)}; start each step with a dash")
        verb: Any = verbs[0]
        if stray := [name for name in given if name != verb and name not in _options(verb, given)]:
            raise InvalidInput(f"`{stray[0]}` does not go with `{verb}`" + " without `as`" * (stray[0] in _PEOPLE))
        if verb in WITH_AT and "at" not in given:
            raise InvalidInput(f"`{verb}` needs `at`, with the task")
        if verb == "wait":
            later(given[verb], START)
        return Step(
            verb=verb,
            element=given[verb] if verb in ON_ELEMENTS else given.get("at"),
            name=None if verb in (*ON_ELEMENTS, "set", "expect") else given[verb],
            variables=given.get("set") or given.get("with", {}),
            user=given.get("as"),
            line=self.shapes.document.line(*where),
            **{name: given[name] for name in Step.__struct_fields__ if name in given},
        )

    def _expectation(self, value: Any, where: Where) -> Expectation:
        expectation: Expectation = self.shapes.struct(Expectation, value, where)
        if expectation == Expectation():
            raise InvalidInput("`expect` is empty; indent what is expected below it")
        return expectation

    def _answer(self, value: Any, where: Where) -> Answer:
        if isinstance(value, str):
            word = self.shapes.word(value, ("succeeds", "fails", "waits"), where)
            return Answer(fails="the stand-in failed" if word == "fails" else None, waits=word == "waits")
        answer: Answer = self.shapes.struct(Answer, value, where)
        outcomes = [answer.error is not None, answer.fails is not None, answer.waits, answer.takes is not None]
        if sum(outcomes) > 1 or (answer.returns is not None and any(outcomes[1:])):
            raise InvalidInput("an answer has one of returns, error, fails, waits and takes; list answers with dashes")
        if answer.times == 0 or answer.fails == "false":
            raise InvalidInput("this answer would never be given; remove it")
        return answer

    def _key(self, text: str) -> str:
        if self.project.knows(text):
            return self.project.resolve(text)
        processes = self.project.processes.values()
        names = {name for process in processes for element in with_root(process) for name in stand_in_names(element)}
        if text not in names:
            known = [*names, *self.project.elements, *map(self.project.title, self.project.elements)]
            raise InvalidInput(f"the model has no element or handler '{text}'{suggestion(text, known)}")
        return text

    def _fitted(self, key: str, answers: tuple[Answer, ...]) -> tuple[Answer, ...]:
        """With flows by their ids. An answer that the element could not give is refused, rather than ignored."""
        if element := self.project.elements.get(key):
            self._check_fit(element, [answer for answer in answers if answer.takes is None])
        flows = (replace(a, takes=tuple(self._flow(key, text) for text in a.takes)) if a.takes else a for a in answers)
        return tuple(flows) or (Answer(),)

    def _check_fit(self, element: Element, answers: list[Answer]) -> None:
        is_service = element.implementation and not isinstance(element.implementation, External)
        if answers and not (element.implementation or element.call or element.user_task or is_blank(element)):
            raise InvalidInput(f"'{title(element)}' does no work to stand in for")
        is_bare = any(not isinstance(answer.returns, dict | None) for answer in answers)
        if is_bare and not element.result_variable:
            raise InvalidInput(
                f"'{title(element)}' has no result variable, so give `returns` as variables: {{name: value}}"
            )
        if is_service and self.project.process.executable and any(answer.waits for answer in answers):
            raise InvalidInput(f"'{title(element)}' is a service, which cannot wait")

    def _flow(self, key: str, text: str) -> str:
        process = next((each for each in self.project.processes.values() if key in each.elements), None)
        if process is None:
            raise InvalidInput(f"'{key}' is no element, so it has no flow to take")
        element, file = process.elements[key], next(file for file in self.project.files if file.name == process.file)
        if not any(is_open(file, process, element, flow, is_lacking) for flow in element.outgoing):
            raise InvalidInput(f"conditions decide which way it goes from '{title(element)}'; give their variables")
        if len(flows := flows_named(process, element, text)) != 1:
            labels = ", ".join(flow_label(process, element, flow) for flow in element.outgoing)
            raise InvalidInput(f"'{text}' does not name one flow out of '{self.project.title(key)}'; it has {labels}")
        return flows[0].id


def _options(verb: str, given: dict[str, Any]) -> set[str]:
    options = {"expect", "refused"} | ({"at"} if verb in (*WITH_AT, "set") else set())
    if verb not in ("wait", "wait-for", "retry", "set", "expect"):
        options.add("with")
    if verb in ("complete", "fail", *WITH_AT):
        options |= {"reason", "as", "evidence", *(_PEOPLE if "as" in given else ())}
    return options
