"""What `Engine(database)` accepts, and the SQLAlchemy engine behind each."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from bpmnkit.errors import InvalidInput, StoreError
from bpmnkit.persistence import sqlite

Target = str | Path | sa.URL | sa.Engine | None

_EXAMPLES = "a URL such as sqlite:///app.db or postgresql://host/app"


def open_target(target: Target) -> tuple[sa.Engine, Any]:
    """The engine, and the class of `Link` for its connections."""
    given = target if isinstance(target, sa.Engine) else None
    url = _url(target)
    if url.get_backend_name() == "sqlite":
        return _open_sqlite(url, given), sqlite.SqliteLink
    if url.get_backend_name() in ("postgresql", "postgres"):
        from bpmnkit.persistence import postgres

        return given or postgres.create_engine(url), postgres.PostgresLink
    raise InvalidInput(f"bpmnkit runs on SQLite and PostgreSQL, not on {url.get_backend_name()}")


def _url(target: Target) -> sa.URL:
    if isinstance(target, sa.Engine):
        return target.url
    if hasattr(target, "sync_engine"):
        raise InvalidInput("the engine's own calls block, so give it the AsyncEngine's `url`")
    if target is None or isinstance(target, Path):
        return sa.URL.create("sqlite", database=None if target is None else str(target))
    try:
        return sa.make_url(target.strip() if isinstance(target, str) else target)
    except (sa.exc.ArgumentError, ValueError):  # it is not repeated, as it may hold a password
        raise InvalidInput(f"the database must be {_EXAMPLES}") from None


def _open_sqlite(url: sa.URL, given: sa.Engine | None) -> sa.Engine:
    if url.host:
        raise InvalidInput(f"a SQLite URL has three slashes before its path, as in sqlite:///{url.host}")
    if not sqlite.in_memory(url):
        if not url.query.get("uri") and not (folder := Path(url.database or "").parent).is_dir():
            raise StoreError(f"{url.database} cannot be opened: there is no folder {folder}")
    elif given is not None:
        if not isinstance(given.pool, sa.StaticPool):
            raise InvalidInput("each thread would get its own empty database; use a file, or poolclass=StaticPool")
        return given
    # A file gets connections of our own, so that they are durable whatever the application's are.
    return sqlite.create_engine(url.set(drivername="sqlite"))
