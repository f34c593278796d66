"""Large values, read when they are needed. They never change, so the most recent ones are kept in memory."""

import threading

from bpmnkit.errors import NotFound
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.instance_rows import READ_BLOB
from bpmnkit.values import Packed

CACHED_BYTES = 4_000_000  # of text; the decoded values take several times that


class Blobs:
    def __init__(self) -> None:
        self._cached: dict[str, Packed] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, db: Database, root_id: str, digest: str) -> Packed:
        return self._cached.get(digest) or self._read(db, root_id, digest)

    def _read(self, db: Database, root_id: str, digest: str) -> Packed:
        rows = db.rows(READ_BLOB, root_id + digest)
        if not rows:
            raise NotFound(f"a large value of instance {root_id} is no longer stored")
        value = Packed("", digest)
        value.body = rows[0][0]
        with self._lock:
            # The newest stays whatever its size: a loop over one large collection must not decode it each round.
            while self._cached and self._bytes + len(value.body) > CACHED_BYTES:
                self._bytes -= len(self._cached.pop(next(iter(self._cached))).body)
            if self._cached.setdefault(digest, value) is value:
                self._bytes += len(value.body)
        return value
