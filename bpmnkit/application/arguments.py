"""Reading what an application passes to the engine."""

from datetime import UTC, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa

from bpmnkit.checks import check_type, span_micros
from bpmnkit.errors import InvalidInput


def lease_seconds(lease: timedelta) -> float:
    if span_micros("lease", lease) < 50_000:
        raise InvalidInput("lease must be at least 50 ms")
    return lease.total_seconds()


def timeout_seconds(timeout: timedelta) -> float:
    if not 0 < span_micros("timeout", timeout) <= 30 * 86_400e6:
        raise InvalidInput("timeout must be above zero and at most 30 days")
    return timeout.total_seconds()


def zone(timezone: str | tzinfo) -> tzinfo:
    check_type("timezone", timezone, str, tzinfo)
    if isinstance(timezone, tzinfo):
        return timezone
    try:
        return UTC if timezone == "UTC" else ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f"{timezone!r} is not a time zone; use a name such as Europe/Berlin") from None


def connection_of(transaction: Any) -> sa.Connection:
    if isinstance(transaction, sa.Connection):
        return transaction
    from sqlalchemy.orm import Session, scoped_session

    if not isinstance(transaction, Session | scoped_session):
        name = type(transaction).__name__
        hint = "; use engine.aio.within" if name.lower().startswith("async") else ""
        raise InvalidInput(f"within takes a SQLAlchemy Connection or Session, not {name}{hint}")
    if transaction.autoflush:  # so that handlers see the session's new rows through `ctx.connection`
        transaction.flush()
    return transaction.connection()
