"""The groups of options that the operating commands share, and reading what people type into them."""

import getpass
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bpmnkit.cli.common import parse_variables
from bpmnkit.errors import InvalidInput

if TYPE_CHECKING:
    from bpmnkit import Engine

_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*(s|sec|second|m|min|minute|h|hour|d|day|w|week)s?(?<!\dms)(?<! ms)")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def span(text: str) -> timedelta:
    """`90s`, `10m`, `2h`, `30d`, or ISO 8601."""
    from bpmnkit.expressions import ExpressionError
    from bpmnkit.expressions.schedules import parse_duration

    with suppress(ExpressionError, ValueError, OverflowError):
        # A capital M could be months as well as minutes.
        if (short := _SPAN.fullmatch(text.strip().lower())) and not text.rstrip().endswith("M"):
            return timedelta(**{_UNITS[short[2][0]]: float(short[1])})
        return timedelta(0) if text.strip() == "0" else parse_duration(text)
    raise InvalidInput(f"{text!r} is not a duration; write it as 90s, 10m, 2h, 30d or P30D")


def moment(engine: "Engine", text: str | None) -> datetime | None:
    """`now`, `+10m`, `-2h`, or ISO 8601, which without an offset is in the engine's time zone."""
    if text is None:
        return None
    if (word := text.strip()).lower() == "now":
        return engine.now()
    try:
        if word[:1] in ("+", "-"):
            return engine.now() + span(word[1:]) * (1 if word[0] == "+" else -1)
        found = datetime.fromisoformat(word.upper())
    except (ValueError, OverflowError):
        raise InvalidInput(f"{text!r} is not a time; write it as 2030-01-31T09:00Z, now, +10m or -2h") from None
    return found if found.tzinfo else found.replace(tzinfo=engine.timezone)


def read_ids(ids: list[str] | None) -> list[str]:
    return sys.stdin.read().split() if ids == ["-"] else [id.strip() for id in ids or ()]


def word(text: str | None) -> str | None:
    """One of a fixed set, in any letter case."""
    return text and text.strip().lower()


def filter_option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Filters")


Id = Annotated[str, typer.Argument(metavar="ID", callback=lambda id: id.strip())]
Ids = Annotated[list[str], typer.Argument(metavar="ID", help="Ids, or - to read them from standard input.")]
MaybeIds = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Ids, or - to read them from standard input.")]
Process = Annotated[str | None, filter_option(help="The process's id.")]
Version = Annotated[int | None, filter_option(help="The process's version.")]
Element = Annotated[str | None, filter_option(help="The element's id.")]
Instance = Annotated[str | None, filter_option(help="The instance's id.")]
BusinessKey = Annotated[str | None, filter_option(help="The instance's business key.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only tell what would happen.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the record.")]
Retries = Annotated[int, typer.Option(min=1, help="How many attempts to give.")]


class Options:
    """A command's parameter of such a type stands for all of its fields."""


@dataclass
class Signature(Options):
    actor: Annotated[
        str | None, typer.Option(envvar="BPMNKIT_ACTOR", help="Who acts, for the record; by default your login name.")
    ] = None
    reason: Reason = None

    def given(self) -> dict[str, Any]:
        return {"actor": self.actor or operator(), "reason": self.reason}


def operator() -> str | None:
    """Who is at the keyboard."""
    with suppress(KeyError, OSError):  # a container's user may have no name
        return os.environ.get("BPMNKIT_ACTOR") or getpass.getuser()
    return None


@dataclass
class InstanceFilters(Options):
    process: Process = None
    version: Version = None
    status: Annotated[str | None, filter_option(help="active, completed or cancelled.")] = None
    business_key: BusinessKey = None
    element: Annotated[str | None, filter_option(help="A token is at this element now.")] = None
    incident: Annotated[bool | None, filter_option("--incident/--no-incident", help="It has an incident.")] = None
    suspended: Annotated[bool | None, filter_option("--suspended/--not-suspended", help="It is suspended.")] = None
    var: Annotated[list[str] | None, filter_option(metavar="NAME=VALUE", help="A variable's value. Repeatable.")] = None
    parent: Annotated[str | None, filter_option(help="The id of the instance that called it.")] = None
    started_after: Annotated[str | None, filter_option(metavar="TIME", help="Such as 2030-01-31 or -2h.")] = None
    started_before: Annotated[str | None, filter_option(metavar="TIME", help="Likewise.")] = None
    ended_after: Annotated[str | None, filter_option(metavar="TIME", help="Likewise.")] = None
    ended_before: Annotated[str | None, filter_option(metavar="TIME", help="Likewise.")] = None

    def given(self, engine: "Engine") -> dict[str, Any]:
        filters: dict[str, Any] = {
            name: moment(engine, v) if name.endswith(("_after", "_before")) else v for name, v in vars(self).items()
        }
        filters.update(element_id=filters.pop("element"), parent_id=filters.pop("parent"), status=word(self.status))
        filters.update(variables=parse_variables(filters.pop("var")) or None, process=deployed(engine, self.process))
        return {name: value for name, value in filters.items() if value is not None}


@dataclass
class JobFilters(Options):
    process: Process = None
    version: Version = None
    element: Element = None
    instance: Instance = None
    kind: Annotated[str | None, filter_option(help="Such as async-before, timer or external.")] = None
    error_type: Annotated[str | None, filter_option(help="The class of the last failure's exception.")] = None
    error: Annotated[str | None, filter_option(help="A part of the last failure's message.")] = None

    def given(self, engine: "Engine") -> dict[str, Any]:
        filters = {**vars(self), "process": deployed(engine, self.process), "kind": word(self.kind)}
        filters.update(element_id=filters.pop("element"), instance_id=filters.pop("instance"))
        return {name: value for name, value in filters.items() if value is not None}


def deployed(engine: "Engine", process: str | None) -> str | None:
    """A misspelt process must not pass for one that has nothing wrong with it."""
    return None if process is None else engine.definitions.get(process.strip()).process
