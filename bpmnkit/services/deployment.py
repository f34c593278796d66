"""Turning files into versioned definitions."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import json

from bpmnkit import runtime
from bpmnkit.checks import storable
from bpmnkit.clock import MICROSECOND
from bpmnkit.errors import ExecutionError, InvalidInput, ModelError, Problem
from bpmnkit.ids import new_id
from bpmnkit.limits import Limits
from bpmnkit.model import Process
from bpmnkit.parser import parse, read_sources
from bpmnkit.persistence.database import Transaction
from bpmnkit.persistence.sql import unindexed
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, deployments, jobs, resources, subscriptions
from bpmnkit.persistence.work import Work, merge
from bpmnkit.runtime.state import Definition
from bpmnkit.runtime.step import Opened

Source = str | Path | bytes | tuple[str, bytes]


class Parsed(NamedTuple):
    process: Process
    content: bytes
    digest: str
    draft: bool


def read(sources: Iterable[Source], limits: Limits, draft: bool) -> tuple[list[Parsed], list[Problem]]:
    """All processes of all files and their warnings, or one error with the problems of all."""
    files = [
        file
        for source in sources
        for file in ([_named(source)] if isinstance(source, tuple) else read_sources(source, limits=limits))
    ]
    parsed: dict[str, Parsed] = {}
    problems: list[Problem] = []
    warnings: list[Problem] = []
    for name, content in files:
        try:
            model = parse(content, name, limits, draft=draft)
        except ModelError as error:
            problems += error.problems
            continue
        warnings += model.warnings
        digest = sha256(content).hexdigest()
        for process in model.processes:
            first = parsed.setdefault(process.id, Parsed(process, content, digest, draft))
            if first.digest != digest:
                problems.append(_problem(process, f"{first.process.file} has a process with this id too", "rename one"))
    if not parsed and not problems:
        fix = 'tick "Executable" on the process, which sets isExecutable="true"'
        problems = [Problem(file=name, cause="no process is executable", fix=fix) for name, _ in files]
        problems = problems or [Problem(file="<nothing>", cause="there is no model to deploy")]
    if problems:
        raise ModelError(problems)
    return list(parsed.values()), warnings


def _named(source: tuple[str, bytes]) -> tuple[str, bytes]:
    match source:
        case str(), bytes():
            return source
    raise InvalidInput("a pair is a file's name and its content as bytes; pass several models as separate arguments")


def deploy(store: Store, parsed: list[Parsed]) -> tuple[list[str], bool]:
    """Returns the definitions' ids, and whether any of them is new."""
    with store.db.transaction() as transaction:
        transaction.lock("deploy")
        latest = {item.process.id: _latest(transaction, item.process.id) for item in parsed}
        changed = [item for item in parsed if not _is_current(item, latest[item.process.id])]
        members = {process: row.id for process, row in latest.items() if row}
        if changed:
            # A call that is bound to its deployment must reach what is deployed with it now.
            changed += [
                item for item in parsed if _pins_calls(item.process) and _is_current(item, latest[item.process.id])
            ]
            members |= _add(store, transaction, changed, latest, members)
    return [members[item.process.id] for item in parsed], bool(changed)


def _latest(transaction: Transaction, process: str) -> Any:
    newest = sa.select(definitions).where(definitions.c.process == process).order_by(definitions.c.version.desc())
    return next(iter(transaction.select(newest.limit(1))), None)


def _is_current(item: Parsed, latest: Any) -> bool:
    return latest is not None and (latest.digest, latest.draft) == (item.digest, item.draft)


def _pins_calls(process: Process) -> bool:
    return any(element.call and element.call.binding == "deployment" for element in process.elements.values())


def _add(
    store: Store, transaction: Transaction, changed: list[Parsed], latest: dict[str, Any], members: dict[str, str]
) -> dict[str, str]:
    work, deployment_id = Work(store), new_id()
    work.db = transaction
    added = []
    for item in changed:
        old = latest[item.process.id]
        definition = Definition(new_id(), old.version + 1 if old else 1, deployment_id, item.process)
        _insert(transaction, definition, item, work.at, suspended=bool(old and old.suspended))
        store.catalog.compiled[definition.id] = definition
        added.append(definition)
        for table in (jobs, subscriptions) if old else ():  # only the latest version starts by itself
            transaction.execute(table.delete().where(table.c.instance_id.is_(None), table.c.definition_id == old.id))
    ids = {definition.process.id: definition.id for definition in added}
    transaction.execute(
        deployments.insert().values(id=deployment_id, deployed_at=work.at, members=json.encode(members | ids).decode())
    )
    _arm(work, added)
    if writes := merge([work]):
        transaction.apply(writes)
    return ids


def _insert(transaction: Transaction, definition: Definition, item: Parsed, at: int, suspended: bool) -> None:
    process = definition.process
    if not transaction.select(sa.select(resources.c.digest).where(resources.c.digest == item.digest)):
        transaction.execute(resources.insert().values(digest=item.digest, content=item.content))
    transaction.execute(
        definitions.insert().values(
            id=definition.id,
            process=process.id,
            version=definition.version,
            name=process.name,
            version_tag=process.version_tag,
            deployment_id=definition.deployment_id,
            file=storable(Path(process.file).name),
            digest=item.digest,
            draft=item.draft,
            suspended=suspended,
            deployed_at=at,
            history_ttl=None if process.history_ttl is None else process.history_ttl // MICROSECOND,
        )
    )


def _arm(work: Work, added: list[Definition]) -> None:
    """Open the waits of the start events."""
    starts = subscriptions.c.instance_id.is_(None), unindexed(subscriptions.c.kind == "message")
    taken = dict(work.db.select(sa.select(subscriptions.c.name, subscriptions.c.definition_id).where(*starts)))
    problems = []
    for definition in added:
        try:
            waits = runtime.start_waits(work, definition)
        except ExecutionError as error:
            problems.append(
                _problem(definition.process, str(error), "a start event has no variables", error.element_id)
            )
            continue
        for wait in waits:
            work.opened[wait.id] = Opened(wait, definition, None, None)
            if wait.kind == "message" and taken.setdefault(wait.name, definition.id) != definition.id:
                cause = f"the message {wait.name!r} already starts {work.definition(taken[wait.name]).process.id!r}"
                problems.append(_problem(definition.process, cause, "rename the message", wait.element))
    if problems:
        raise ModelError(problems)
    work.seal()


def _problem(process: Process, cause: str, fix: str, element_id: str | None = None) -> Problem:
    element = process.elements.get(element_id or "", process.root)
    return Problem(file=process.file, line=element.line, element=element.id, cause=cause, fix=fix)
