"""Event definitions: what an event waits for or throws."""

from typing import Literal

from msgspec import Struct

from bpmnkit.model.data import Transfer
from bpmnkit.model.expression import Expression


class Timer(Struct, frozen=True, kw_only=True):
    kind: Literal["date", "duration", "cycle"]
    value: Expression


class Message(Struct, frozen=True, kw_only=True):
    name: Expression | None = None


class Signal(Struct, frozen=True, kw_only=True):
    name: Expression
    asynchronous: bool = False
    payload: tuple[Transfer, ...] = ()
    business_key: Expression | None = None


class Error(Struct, frozen=True, kw_only=True):
    """Without a code, it catches every BPMN error."""

    code: str | None = None
    message: Expression | None = None
    code_variable: str | None = None
    message_variable: str | None = None


class Escalation(Struct, frozen=True, kw_only=True):
    code: str | None = None
    code_variable: str | None = None


class Conditional(Struct, frozen=True, kw_only=True):
    condition: Expression
    variable: str | None = None
    changes: frozenset[str] = frozenset()  # of "create", "update" and "delete"; empty for all


class Compensate(Struct, frozen=True, kw_only=True):
    activity: str | None = None


class Link(Struct, frozen=True, kw_only=True):
    name: str
    target: str | None = None  # on a throw event, the id of the catch event


class Cancel(Struct, frozen=True):
    pass


class Terminate(Struct, frozen=True):
    pass


EventDefinition = Timer | Message | Signal | Error | Escalation | Conditional | Compensate | Link | Cancel | Terminate
