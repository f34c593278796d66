"""The frame of the operating commands: which store they work on, and how they answer."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from bpmnkit.cli import output
from bpmnkit.cli.common import Db, Json, load_app, plain, url_of
from bpmnkit.cli.options import Options, read_ids
from bpmnkit.errors import Conflict, ExecutionError, InvalidInput, MissingHandler, NotFound, StoreError
from bpmnkit.expressions.errors import UnknownVariable
from bpmnkit.workbench.wording import counted

if TYPE_CHECKING:
    from bpmnkit import Engine

Command = Callable[..., None]
StoreApp = Annotated[
    str | None,
    typer.Option(envvar="BPMNKIT_APP", metavar="MODULE:ENGINE", help="Your engine, with its handlers and rules."),
]
SCREENFUL = 100
_REFUSALS = (NotFound, Conflict, ExecutionError)


@dataclass
class Session(Options):
    db: Db = None
    app: StoreApp = None
    json: Json = False
    may_create: bool = field(default=False, init=False)

    def url(self) -> str:
        """A mistyped path must not pass for a store that has nothing wrong with it."""
        from sqlalchemy import make_url

        url = url_of(self.db)
        if url.startswith("sqlite:///") and not self.may_create and not os.path.exists(make_url(url).database or ""):
            raise StoreError(f"there is no file {url[10:]}; `bpmnkit deploy` or `bpmnkit db upgrade` creates a store")
        return url

    @cached_property
    def engine(self) -> "Engine":
        return self._application(self.app) if self.app else self._bare(self.url())

    def _bare(self, url: str) -> "Engine":
        from bpmnkit import Engine, db

        if not self.may_create and db.version(url) is None:
            output.note("note: this database held no bpmnkit store, so an empty one was set up")
        engine = Engine(url)
        engine.tasks.respect_application()
        return engine

    def _application(self, app: str) -> "Engine":
        from bpmnkit import db

        if self.db:
            os.environ["BPMNKIT_DB"] = url_of(self.db)
        engine = load_app(app)
        if self.db and not db.uses(engine, url_of(self.db)):
            raise InvalidInput(f"{app} uses another database than --db or BPMNKIT_DB names; have it read BPMNKIT_DB")
        if engine.in_memory:
            output.note(f"warning: {app} lives in memory, so nothing outlasts this command")
        return engine

    def answer(self, data: object, text: str | Iterable[str]) -> None:
        if self.json:
            output.print_json(data)
        else:
            sys.stdout.writelines(f"{plain(line)}\n" for line in ([text] if isinstance(text, str) else text))

    def table(self, records: Sequence[object], columns: str) -> None:
        self.answer(records, () if self.json else output.table(records, columns))
        if not records and not self.json:
            output.note("Nothing matches.")

    def each(self, ids: list[str], verb: str, noun: str, act: Callable[[str], object]) -> None:
        """One that is refused does not keep the others from their turn, but it does decide the exit code."""
        ids, refused = read_ids(ids), {}
        self.engine  # noqa: B018 (a store that cannot be opened is reported once)
        with output.progress_bar(verb) as progress:
            for number, id in enumerate(ids, 1):
                try:
                    act(id)
                except _REFUSALS as error:
                    refused[id] = error
                if progress:
                    progress(number, len(ids))
        done = [id for id in ids if id not in refused]
        if done or not refused:
            self.answer(done, f"{verb} {counted(len(done), noun)}.")
        if refused:
            kind = next(kind for error in refused.values() for kind in _REFUSALS if isinstance(error, kind))
            raise kind("\n".join(map(str, refused.values())))

    def run(self, function: Callable[[], None]) -> None:
        try:
            function()
        except ExecutionError as error:
            if self.app:
                raise
            needs_code = isinstance(error, MissingHandler) or isinstance(error.__cause__, UnknownVariable)
            advice = " If it needs your handlers, pass --app." * needs_code
            raise ExecutionError(f"{error}\nThe step was undone.{advice}") from error
        finally:
            if "engine" in vars(self):
                self.engine.close()


@dataclass
class Page(Options):
    limit: Annotated[int | None, typer.Option(min=0, help=f"At most so many; on a terminal {SCREENFUL}.")] = None
    after: Annotated[str | None, typer.Option(metavar="ID", help="The last id of the page before.")] = None
    newest: Annotated[bool, typer.Option("--newest", help="The newest first.")] = False
    ids: Annotated[bool, typer.Option("--ids", help="Print only the ids.")] = False
    count: Annotated[bool, typer.Option("--count", help="Print only how many there are.")] = False

    def show(self, session: Session, service: Any, columns: str, **filters: Any) -> None:
        """Only what a person is to read is ever cut short unasked, and then it says so."""
        if self.count:
            session.answer(count := service.count(**filters), str(count))
            return
        cut = self.limit is None and sys.stdout.isatty() and not (session.json or self.ids)
        limit, order = SCREENFUL + 1 if cut else self.limit, "newest" if self.newest else "oldest"
        records = service.list(limit=limit, after=self.after, order=order, **filters)
        if self.ids:
            session.answer(ids := [record.id for record in records], ids)
        elif cut and len(records) > SCREENFUL:
            session.table(records[:-1], columns)
            output.note(f"There are more: add --after {records[-2].id}, --limit or --count.")
        else:
            session.table(records, columns)


def flattened(function: Command) -> Command:
    """The function as a command, with the fields of each `Options` parameter in that parameter's place."""
    own = inspect.signature(function).parameters
    groups = {name: p.annotation for name, p in own.items() if Options in getattr(p.annotation, "__bases__", ())}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def command(**given: Any) -> None:
        built = {name: groups[name](**{key: given.pop(key) for key in members[name]}) for name in groups}
        built["session"].run(lambda: function(**given, **built))

    flat = [p for name, p in own.items() if name not in groups]
    flat += [p for fields in reversed(members.values()) for p in fields.values()]
    command.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])  # type: ignore[attr-defined]
    command.__annotations__, command.__doc__ = {p.name: p.annotation for p in flat}, function.__doc__
    return command


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        unnamed = not args or (args[0].startswith("-") and args[0] != "--help")
        return super().parse_args(ctx, ["list", *args] if unnamed and "list" in self.commands else args)


class Group(typer.Typer):
    def __init__(self, help: str) -> None:
        super().__init__(help=help, cls=_ListsByDefault)

    def verb(self, function: Command) -> Command:
        self.command(function.__name__.rstrip("_"))(flattened(function))
        return function
