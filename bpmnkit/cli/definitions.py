"""`bpmnkit definitions`."""

import sys
from types import SimpleNamespace
from typing import Annotated

import typer

from bpmnkit.cli import output
from bpmnkit.cli.options import Process, Signature, deployed
from bpmnkit.cli.session import Group, Session
from bpmnkit.workbench.wording import counted, source_text

command = Group("See, suspend and resume the deployed versions of processes.")

Named = Annotated[str, typer.Argument(metavar="PROCESS", help="A process's id, or a definition's.")]
Version = Annotated[int | None, typer.Option(help="This version.")]
Instances = Annotated[bool, typer.Option("--instances", help="Its active instances too.")]


@command.verb
def list_(session: Session, process: Process = None) -> None:
    """Each version, with its active instances and its incidents."""
    definitions = session.engine.definitions
    found = definitions.list(process=deployed(session.engine, process))
    usage = {used.id: dict(used) for used in definitions.usage()}
    rows = [dict(definition) | usage[definition.id] for definition in found]
    columns = "process version name instances incidents suspended deployed_at id"
    session.answer(rows, output.table([SimpleNamespace(**row) for row in rows], columns))


@command.verb
def show(session: Session, id: Named, version: Version = None) -> None:
    """One version, by default the latest, with the tokens and incidents at each element."""
    definition = session.engine.definitions.get(id, version=version)
    now = session.engine.definitions.activity(definition.id)
    rows = [(id, now.tokens.get(id, 0), now.incidents.get(id, 0)) for id in sorted(now.tokens | now.incidents)]
    elements = output.lines([("ELEMENT", "TOKENS", "INCIDENTS"), *rows]) if rows else []
    text = [*output.fields(definition), *output.section(counted(now.instances, "active instance"), elements)]
    session.answer(dict(definition) | dict(now), text)


@command.verb
def source(session: Session, id: Named, version: Version = None) -> None:
    """The file, as it was deployed."""
    definitions = session.engine.definitions
    content = definitions.source(definitions.get(id, version=version).id)
    if session.json or sys.stdout.isatty():
        session.answer(text := source_text(content), text.splitlines())
    else:
        sys.stdout.buffer.write(content)


@command.verb
def suspend(
    session: Session, signed: Signature, id: Named, version: Version = None, instances: Instances = False
) -> None:
    """Let no instance start: of one version, or of all."""
    session.engine.definitions.suspend(id, version=version, instances=instances, **signed.given())
    session.answer(session.engine.definitions.get(id, version=version), f"Suspended {id}.")


@command.verb
def resume(
    session: Session, signed: Signature, id: Named, version: Version = None, instances: Instances = False
) -> None:
    """Let instances start again."""
    session.engine.definitions.resume(id, version=version, instances=instances, **signed.given())
    session.answer(session.engine.definitions.get(id, version=version), f"Resumed {id}.")
