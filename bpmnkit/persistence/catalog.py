"""Deployed definitions, compiled from their stored files on first use."""

import sqlalchemy as sa
from msgspec import json

from bpmnkit.errors import Conflict, NotFound
from bpmnkit.expressions.errors import closest
from bpmnkit.limits import Limits
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.tables.core import definitions, deployments, resources
from bpmnkit.runtime.state import Definition

_d = definitions.c
_NEWEST = sa.select(_d.id, _d.suspended).where(_d.process == param("process")).order_by(_d.version.desc()).limit(1)
_LATEST = Query(_NEWEST, "process")
_BY_ID = Query(_NEWEST.where(_d.id == param("id")), "process", "id")
_BY_VERSION = Query(_NEWEST.where(_d.version == param("version", sa.BigInteger)), "process", "version")
_BY_TAG = Query(_NEWEST.where(_d.version_tag == param("tag")), "process", "tag")
_MEMBERS = Query(sa.select(deployments.c.members).where(deployments.c.id == param("id")), "id")
_SOURCE = Query(
    sa.select(_d.process, _d.version, _d.deployment_id, _d.draft, _d.file, resources.c.content)
    .join(resources, resources.c.digest == _d.digest)
    .where(_d.id == param("id")),
    "id",
)
# What was deployed once must keep opening, even where the limits have been lowered since.
_STORED = Limits(model_bytes=2**62, model_depth=250)


class Catalog:
    """A definition never changes and its id is never reused, so what is cached here cannot go stale."""

    def __init__(self) -> None:
        self.compiled: dict[str, Definition] = {}

    def get(self, db: Database, id: str) -> Definition:
        return self.compiled.get(id) or self._compile(db, id)

    def _compile(self, db: Database, id: str) -> Definition:
        from bpmnkit.parser import parse

        process, version, deployment_id, draft, file, content = self.source(db, id)
        model = parse(bytes(content), file, _STORED, draft=bool(draft))
        compiled = next(found for found in model.processes if found.id == process)
        return self.compiled.setdefault(id, Definition(id, version, deployment_id, compiled))

    def source(self, db: Database, id: str) -> tuple[str, int, str, bool, str, bytes]:
        for row in db.rows(_SOURCE, id):
            return row  # type: ignore[no-any-return]
        raise NotFound(f"there is no definition {id!r}")

    def find(
        self, db: Database, process: str, version: int | None, tag: str | None, deployment_id: str | None
    ) -> Definition:
        if version is not None:
            rows, wanted = db.rows(_BY_VERSION, process, version), f" in version {version}"
        elif tag is not None:
            rows, wanted = db.rows(_BY_TAG, process, tag), f" with the version tag {tag!r}"
        elif deployment_id is not None:
            members = json.decode(db.rows(_MEMBERS, deployment_id)[0][0])
            rows, wanted = db.rows(_BY_ID, process, members.get(process, "")), " together with its caller"
        else:
            rows, wanted = db.rows(_LATEST, process), ""
        if not rows:
            raise NotFound(f"no process {process!r} is deployed{wanted}{_suggestion(db, process)}")
        id, suspended = rows[0]
        if suspended:
            raise Conflict(f"process {process!r} is suspended")
        return self.compiled.get(id) or self._compile(db, id)


def _suggestion(db: Database, process: str) -> str:
    known = [name for (name,) in db.select(sa.select(_d.process).distinct()) if name != process]
    return f"; did you mean {close!r}?" if (close := closest(str(process), known)) else ""
