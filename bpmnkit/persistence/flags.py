"""Facts about a store as a whole."""

import sqlalchemy as sa

from bpmnkit.persistence.database import Database
from bpmnkit.persistence.sql import Insert, Query, param
from bpmnkit.persistence.tables.core import flags

APPLICATION = "application"  # an engine with handlers has run its jobs

_READ = Query(sa.select(flags.c.id).where(flags.c.id == param("id")), "id")
_ADD = Insert(flags, ignore=True)


def is_set(db: Database, flag: str) -> bool:
    return bool(db.rows(_READ, flag))


def ensure(db: Database, flag: str) -> None:
    if not is_set(db, flag):
        db.write({_ADD: [(flag,)]})
