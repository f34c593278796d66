"""`bpmnkit run`."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from bpmnkit.cli.common import App, Vars, load_app, parse_value, parse_variables, plain, url_of
from bpmnkit.cli.modelling import Model, ProcessId, ReportPath, SavePath, save_scenarios, say, write

if TYPE_CHECKING:
    from bpmnkit.workbench.play import Play


class Console:
    say, value = staticmethod(say), staticmethod(parse_value)

    def read(self, prompt: str) -> str:
        return input(plain(prompt))


def command(
    file: Model,
    var: Vars = None,
    auto: Annotated[bool, typer.Option("--auto", help="Play it to the end unattended.")] = False,
    ask: Annotated[bool | None, typer.Option(help="Ask what happens next.", show_default="in a terminal")] = None,
    process: ProcessId = None,
    business_key: Annotated[str | None, typer.Option(help="The instance's business key.")] = None,
    save: SavePath = None,
    report: ReportPath = None,
    db: Annotated[str | None, typer.Option(metavar="URL", help="Deploy and keep the instance here.")] = None,
    app: App = None,
) -> None:
    """Play a process, and print its path, its variables and what it waits for."""
    from bpmnkit.workbench import menus, sitting
    from bpmnkit.workbench.bench import Bench
    from bpmnkit.workbench.project import Project
    from bpmnkit.workbench.scenarios.format import Scenario

    project = Project(file, process)
    base = Scenario(process=project.process.id, variables=parse_variables(var), business_key=business_key)
    if save:
        save_scenarios(save, project, [base], trial=True)
    with ExitStack() as stack:
        engine = stack.enter_context(load_app(app)) if app else None
        bench = stack.enter_context(Bench(project, app=engine, database=db and url_of(db), filming=report is not None))
        say(*sitting.notes(bench))
        asks = not auto and (sys.stdin.isatty() and sys.stdout.isatty() if ask is None else ask)
        play = sitting.play(bench, base, Console() if asks else None, auto)
        say(*[""] * asks, *([] if asks else sitting.made_up(play, base)), *menus.summary(play))
        _hints(play, db, asks or auto)
        if save:
            save_scenarios(save, project, [sitting.as_test(play)])
        if report:
            write(report, sitting.report(play))
        sys.exit(1 if play.fault or any(job.status == "failed" for job in play.jobs) else 0)


def _hints(play: "Play", db: str | None, is_played: bool) -> None:
    if play.fault and play.fault.kind == "unset variable":
        say(f"Give it a value with --var {play.fault.subject}=...")
    elif play.waits and not is_played:
        say("To go on, run this in a terminal, or add --auto.")
    if db and play.id:
        say(f"Instance: {play.id}")
