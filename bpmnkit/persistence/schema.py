"""Setting up an empty database, and migrating one that an earlier release wrote."""

from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa

from bpmnkit.errors import StoreError
from bpmnkit.ids import new_id
from bpmnkit.persistence import tables
from bpmnkit.persistence.database import Database, Transaction
from bpmnkit.persistence.pool import Pool

T = TypeVar("T")

# The first takes version 1 to version 2, and so on. A change to any table adds one, and never edits another.
MIGRATIONS: list[Callable[[sa.Connection], None]] = []


def latest_version() -> int:
    return len(MIGRATIONS) + 1


def _stored(db: Database, column: sa.Column[T]) -> T | None:
    """None for a database without our tables."""
    if db.pool.is_sqlite:
        exists = sa.text("SELECT count(*) FROM sqlite_master WHERE name = :name")
    else:
        exists = sa.text("SELECT count(*) FROM pg_class WHERE relname = :name AND pg_table_is_visible(oid)")
    return db.select(sa.select(column))[0][0] if db.select(exists.bindparams(name=column.table.name))[0][0] else None


def is_same_store(one: Database, other: Database) -> bool:
    """URLs cannot tell, since a database has many: by driver, by a host's names, and through a pooler."""
    return _stored(one, tables.core.schema.c.id) == _stored(other, tables.core.schema.c.id)


def stored_version(db: Database) -> int | None:
    version: int | None = _stored(db, tables.core.schema.c.version)
    if version is not None and version > latest_version():
        raise StoreError(
            f"the store has schema version {version}, and this bpmnkit knows only {latest_version()}; upgrade bpmnkit"
        )
    return version


def prepare(pool: Pool) -> None:
    """Make the store ready for use. Migrating is left to the operator, who may want a backup first."""
    version = stored_version(pool)
    if version is None:
        upgrade(pool)
    elif version < latest_version():
        raise StoreError(f"the store has schema version {version}, not {latest_version()}; run `bpmnkit db upgrade`")


def upgrade(pool: Pool) -> tuple[int | None, int]:
    """Create or migrate the schema in one transaction, under a lock. Returns the versions before and after."""
    with pool.transaction(shared=True) as transaction:
        transaction.lock("schema")
        version = stored_version(transaction)
        if version is None:
            _create(transaction)
        else:
            for migrate in MIGRATIONS[version - 1 :]:
                migrate(transaction.connection)
            transaction.execute(tables.core.schema.update().values(version=latest_version()))
    return version, latest_version()


def _create(transaction: Transaction) -> None:
    tables.metadata.create_all(transaction.connection, checkfirst=False)
    if not transaction.pool.is_sqlite:
        from bpmnkit.persistence.postgres import SETUP

        for statement in SETUP:
            transaction.execute(sa.text(statement))
    transaction.execute(tables.core.schema.insert().values(id=new_id(), version=latest_version()))
