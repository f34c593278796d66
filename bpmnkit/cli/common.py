"""What the commands share: their options, the engine behind them, and safe output."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeGuard

import msgspec
import typer

from bpmnkit.errors import Conflict, Forbidden, InvalidInput, NotFound, StoreError

if TYPE_CHECKING:
    from bpmnkit import Engine

Db = Annotated[str | None, typer.Option("--db", envvar="BPMNKIT_DB", metavar="URL", help="The database's URL.")]
App = Annotated[str | None, typer.Option("--app", metavar="MODULE:ENGINE", help="Your engine, with its handlers.")]
Vars = Annotated[
    list[str] | None, typer.Option("--var", metavar="NAME=VALUE", help="A variable: JSON, or else text. Repeatable.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# 1 is for a model or a step that failed, and 2 is also what a wrong option gives.
EXIT_CODES = {InvalidInput: 2, NotFound: 3, Conflict: 4, Forbidden: 4, StoreError: 5}

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def fail(error: Exception) -> NoReturn:
    print(f"error: {plain(error)}", file=sys.stderr)
    sys.exit(next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), 1))


def parse_value(text: str) -> Any:
    """`1500`, `true` and `[1, 2]` are JSON, in any letter case for the three words; anything else is text."""
    word = text.strip().lower()
    try:
        return msgspec.json.decode(word if word in ("true", "false", "null") else text)
    except UnicodeError:
        raise InvalidInput(f"{text!r:.60} is not UTF-8") from None
    except RecursionError:
        raise InvalidInput("a value is nested too deeply") from None
    except msgspec.DecodeError:
        return text


def parse_variables(pairs: Iterable[str] | None) -> dict[str, Any]:
    variables = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise InvalidInput(f"{pair!r} is not NAME=VALUE")
        variables[name.strip()] = parse_value(value)
    return variables


def url_of(db: str | None) -> str:
    """A plain path is a SQLite file."""
    if not db or not db.strip():
        raise InvalidInput("name the database with --db or BPMNKIT_DB, or your engine with --app")
    if db.strip().rstrip("/") in ("sqlite:", ":memory:", "sqlite:///:memory:"):
        raise InvalidInput("that database lives in memory, so it ends with this command; name a file or a server")
    return db.strip() if ":/" in db else f"sqlite:///{os.path.expanduser(db.strip())}"


def load_app(target: str) -> "Engine":
    """The engine at `module:name` or `path/to/file.py:name`, or what the function of that name returns."""
    from bpmnkit import Engine

    module, colon, name = target.rpartition(":")
    module, name = (module, name) if colon else (target, "engine")
    folder = os.getcwd()
    if module.endswith(".py"):
        folder, module = str(Path(module).resolve().parent), Path(module).stem
    sys.path.insert(0, folder)
    try:
        found = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise InvalidInput(f"{target} cannot be loaded: {error}") from error
    engine = found() if _is_factory(found) else found
    if not isinstance(engine, Engine):
        raise InvalidInput(f"{module} has no Engine named {name!r}; name one as MODULE:ENGINE")
    return engine


def _is_factory(found: Any) -> TypeGuard[Callable[[], object]]:
    """A web application is callable too, but needs arguments."""
    try:
        inspect.signature(found).bind()
    except (TypeError, ValueError):
        return False
    return True
