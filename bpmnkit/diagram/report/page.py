"""Writes the page. Diagrams, coverage and problems are plain HTML; the script adds zooming and the timeline."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import sha256
from importlib.resources import files
from string import Template

from bpmnkit.diagram import Overlay, draw
from bpmnkit.diagram.markup import escape
from bpmnkit.diagram.report.data import Coverage, ModelFile, Problem, Ref, Report, Run
from bpmnkit.diagram.report.timeline import timeline_json
from bpmnkit.errors import ModelError

_OUTCOMES = {True: "passed", False: "failed", None: "played"}


def render_report(report: Report) -> str:
    """One HTML page that loads nothing else. Save it as UTF-8."""
    style, script = _asset("page.css"), _asset("page.js")
    return Template(_asset("page.html")).substitute(
        policy=f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'",
        style=style,
        script=script,
        title=escape(report.title),
        summary="".join(_summary(report)),
        runs=_section("Runs", [_run(run, index) for index, run in enumerate(report.runs)]),
        problems=_section("Problems", [_problem(problem) for problem in report.problems]),
        missed=_section("Not reached", [f"<li>{_locator(ref)}</li>" for ref in _missed(report.coverage)]),
        figures="".join(_figure(file, report) for file in report.files),
        opening=_opening(report),
        data=timeline_json(report.runs),
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}"


def _opening(report: Report) -> int:
    """The number of the run to show first, or -1 for the overview."""
    failed = (index for index, run in enumerate(report.runs) if run.passed is False)
    return next(failed, 0 if report.runs and not report.coverage and not report.problems else -1)


def _summary(report: Report) -> Iterator[str]:
    for passed in (True, False):
        if count := sum(run.passed is passed for run in report.runs):
            yield f'<li class="{_OUTCOMES[passed]}"><b>{count}</b> {_OUTCOMES[passed]}</li>'
    for severity in ("error", "warning"):
        if count := sum(problem.severity == severity for problem in report.problems):
            yield f'<li class="{severity}"><b>{count}</b> {severity}{"s" * (count != 1)}</li>'
    if report.coverage and (total := len(set(report.coverage.all))):
        reached = total - len(_missed(report.coverage))
        meter = f'<progress max="{total}" value="{reached}" aria-label="Coverage"></progress>'
        # Rounded down, so that 100% means that nothing was missed.
        yield f"<li>{meter}<b>{100 * reached // total}%</b> covered <small>{reached} of {total}</small></li>"


def _missed(coverage: Coverage | None) -> list[Ref]:
    return sorted(set(coverage.all).difference(coverage.visited), key=_split) if coverage else []


def _split(ref: Ref) -> tuple[str, str]:
    """The file, which is empty for any, and the id."""
    return ("", ref) if isinstance(ref, str) else ref


def _ids_in(file: ModelFile, refs: Iterable[Ref]) -> list[str]:
    return [id for name, id in map(_split, refs) if name in ("", file.name)]


def _section(title: str, items: list[str]) -> str:
    heading = f"<h2>{title} <small>{len(items)}</small></h2>"
    name = title.lower().replace(" ", "-")
    return f'<section class="{name}">{heading}<ul>{"".join(items)}</ul></section>' if items else ""


def _run(run: Run, index: int) -> str:
    outcome = _OUTCOMES[run.passed]
    mark = f'<span class="mark {outcome}" role="img" aria-label="{outcome}"></span>'
    return f'<li><button class="choice" data-run="{index}">{mark}{escape(run.name)}</button></li>'


def _locator(ref: Ref) -> str:
    file, id = map(escape, _split(ref))
    return f'<button class="locator" data-file="{file}" data-target="{id}">{id}</button>'


def _problem(problem: Problem) -> str:
    markup = (_locator(problem.element) if problem.element else "") + f"<p>{escape(problem.message)}</p>"
    if problem.scenario:
        markup += f"<details><summary>Scenario</summary><pre>{escape(problem.scenario)}</pre></details>"
    return f'<li class="{escape(problem.severity)}">{markup}</li>'


def _figure(file: ModelFile, report: Report) -> str:
    try:
        picture = draw(file.content, file.name, overlay=_overlay(file, report))
    except ModelError as error:
        picture = f'<pre class="failure">{escape(str(error))}</pre>'
    name = escape(file.name)
    return f'<figure data-file="{name}"><figcaption>{name}</figcaption>{picture}</figure>'


def _overlay(file: ModelFile, report: Report) -> Overlay:
    messages = defaultdict(list)
    for problem in report.problems:
        for id in _ids_in(file, [problem.element] if problem.element else []):
            messages[id].append(problem.message)
    taken = (ref for run in report.runs for frame in run.frames for ref in frame.taken)
    visited = _ids_in(file, report.coverage.visited if report.coverage else taken)
    return Overlay(visited=visited, missed=_ids_in(file, _missed(report.coverage)), problems=messages)
