"""Ids that sort by age and need no round trip to the database."""

import itertools
import os
import secrets
from time import time_ns

_serial = itertools.count()


def new_id() -> str:
    """Microseconds, then a counter whose random start keeps processes apart."""
    return (time_ns() // 1000 << 48 | next(_serial)).to_bytes(13).hex()


def _reseed() -> None:
    global _serial
    _serial = itertools.count(secrets.randbits(47))


_reseed()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reseed)
