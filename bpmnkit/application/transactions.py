"""What `engine.within` accepts."""

from typing import Any

import sqlalchemy as sa

from bpmnkit.errors import InvalidInput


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
