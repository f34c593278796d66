"""Looking after the store itself: its schema, and the agreement of its rows."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from bpmnkit.actor import Actor
from bpmnkit.engine import Engine
from bpmnkit.persistence import schema
from bpmnkit.persistence.pool import Pool
from bpmnkit.persistence.schema import latest_version
from bpmnkit.persistence.targets import Target
from bpmnkit.records import Fault
from bpmnkit.services.acts import Act, Progress
from bpmnkit.services.verification import Verification

__all__ = ["latest_version", "upgrade", "uses", "verify", "version"]


def version(database: Target) -> int | None:
    """The version of the stored schema, or None without one. One that is newer than this code is a `StoreError`."""
    with closing(Pool(database)) as pool:
        return schema.stored_version(pool)


def upgrade(database: Target) -> tuple[int | None, int]:
    """Create or migrate the schema, wholly or not at all and under a lock. Returns the versions before and after."""
    with closing(Pool(database)) as pool:
        return schema.upgrade(pool)


def verify(
    engine: Engine, *, repair: bool = False, progress: Progress = None, actor: Actor | str | None = None,
    reason: str | None = None,
) -> list[Fault]:  # fmt: skip
    """Where the rows of jobs, tasks and subscriptions disagree with the instances' states. Workers may go on.

    With `repair`, they are restored from the states, and that is recorded.
    """
    return Verification(engine._store, repair, Act("repair", actor, reason)).run(progress)


def uses(engine: Engine, database: Target) -> bool:
    """Whether the engine's store is that database, whatever the driver and the credentials."""
    with closing(Pool(database)) as pool:
        return _address(pool.engine.url) == _address(engine._store.db.pool.engine.url)


def _address(url: sa.URL) -> object:
    if url.get_backend_name() == "sqlite":
        return url.database and Path(url.database).resolve()
    return url.host or url.query.get("host"), url.port or 5432, url.database
