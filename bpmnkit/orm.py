"""`ctx.session`: an ORM session in a step's transaction."""

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from bpmnkit.errors import BpmnError


class HandlerSession(Session):
    """It works in a savepoint, so that its own commit or rollback cannot end the step's transaction."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, join_transaction_mode="create_savepoint", expire_on_commit=False)

    def finish(self, error: BaseException | None) -> None:
        """Keep the changes, unless the handler failed. A BPMN error is an outcome, not a failure."""
        try:
            if error is None or isinstance(error, BpmnError):
                self.commit()
        finally:
            self.close()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.finish(error)  # a plain session would drop the changes here
