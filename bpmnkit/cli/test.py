"""`bpmnkit test`."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli.common import App, load_app
from bpmnkit.cli.modelling import ReportPath, output_path, say, write

if TYPE_CHECKING:
    from bpmnkit.workbench.scenarios.session import Session

WATCH_SECONDS = 0.3


def command(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="PATH...", help="Scenario files, or folders.")] = None,
    only: Annotated[str, typer.Option("--only", "-k", metavar="TEXT", help="Only those with this in their name.")] = "",
    min_coverage: Annotated[float, typer.Option(min=0, max=100, help="Fail below this percentage.")] = 0,
    junit: Annotated[Path | None, typer.Option(metavar="XML", callback=output_path, help="Write JUnit XML.")] = None,
    report: ReportPath = None,
    watch: Annotated[bool, typer.Option("--watch", help="Run again whenever a scenario or a model changes.")] = False,
    app: App = None,
) -> None:
    """Run scenarios, and report which elements and flows they cover."""
    from bpmnkit.workbench.scenarios.session import Session

    with ExitStack() as stack:
        engine = stack.enter_context(load_app(app)) if app else None
        while True:
            session = Session(paths or [Path()], only, engine, filming=report is not None)
            passed = _run(session, min_coverage, junit, report)
            if not watch:
                sys.exit(0 if passed else 1)
            _await_change(session)


def _run(session: "Session", min_coverage: float, junit: Path | None, report: Path | None) -> bool:
    from bpmnkit.workbench import reports

    for line in session.run():
        say(line)
    failed = sum(not case.run.passed for case in session.cases)
    say(
        "",
        *(session.coverage.lines() if session.files else ()),
        f"{len(session.cases) - failed} passed, {failed} failed",
    )
    if too_low := session.coverage.percent() < min_coverage:
        say(f"Coverage is below the minimum of {min_coverage:g}%")
    if junit:
        write(junit, reports.junit(session.cases))
    if report:
        write(report, session.page())
    return not failed and not too_low


def _await_change(session: "Session") -> None:
    say("Watching for changes; Ctrl-C stops.")
    try:
        while not session.has_changed():
            time.sleep(WATCH_SECONDS)
    except KeyboardInterrupt:
        sys.exit(0)
    say("")
