"""The page that `--report` writes, and JUnit's XML."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bpmnkit.diagram import report
from bpmnkit.workbench.coverage import Coverage
from bpmnkit.workbench.faults import Fault
from bpmnkit.workbench.project import File, Project, Ref

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    file: str
    run: report.Run
    seconds: float = 0


def page(
    title: str,
    files: Iterable[File],
    runs: Sequence[report.Run],
    problems: Sequence[report.Problem] = (),
    coverage: Coverage | None = None,
) -> str:
    models = {file.name: report.ModelFile(name=file.name, content=file.content) for file in files}
    covered = report.Coverage(visited=coverage.visited, all=list(coverage.all)) if coverage else None
    shown = report.Report(title=title, files=list(models.values()), runs=runs, problems=problems, coverage=covered)
    return report.render_report(shown)


def place(fault: Fault, project: Project) -> Ref | None:
    return (project.processes[fault.process].file, fault.element) if fault.process and fault.element else None


def junit(cases: Sequence[Case]) -> str:
    root = Element("testsuites", _totals(cases))
    for file in dict.fromkeys(case.file for case in cases):
        own = [case for case in cases if case.file == file]
        suite = SubElement(root, "testsuite", _totals(own), name=file)
        for _, run, seconds in own:
            case = SubElement(suite, "testcase", classname=file, name=run.name, time=f"{seconds:.3f}")
            if run.failure:
                SubElement(case, "failure", message="; ".join(run.failure.splitlines()[:2])).text = run.failure
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _NOT_XML.sub("\ufffd", tostring(root, "unicode")) + "\n"


def _totals(cases: Sequence[Case]) -> dict[str, str]:
    failures, seconds = sum(not case.run.passed for case in cases), sum(case.seconds for case in cases)
    return {"tests": str(len(cases)), "failures": str(failures), "time": f"{seconds:.3f}"}
