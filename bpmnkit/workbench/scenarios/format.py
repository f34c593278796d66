"""What a scenario holds. Once it has been read, it names elements by id."""

from datetime import datetime
from typing import Any, Literal, NewType

from msgspec import Struct

ElementId = NewType("ElementId", str)

Verb = Literal[
    "complete", "error", "escalate", "fail", "command", "message", "signal", "trigger", "wait", "wait-for", "retry",
    "set", "expect",
]  # fmt: skip

ON_ELEMENTS = ("complete", "fail", "trigger", "wait-for", "retry")  # the verbs whose value is an element
WITH_AT = ("error", "escalate", "command")  # those that name their element in `at`


class Answer(Struct, frozen=True, kw_only=True):
    """What a stand-in does when it is asked."""

    returns: Any = None  # variables, or the one value of a result variable or an expression
    error: str | None = None
    message: str | None = None
    fails: str | None = None
    waits: bool = False
    takes: tuple[str, ...] | None = None  # flows
    times: int | None = None


class Expectation(Struct, frozen=True, kw_only=True):
    status: Literal["active", "completed", "cancelled"] | None = None
    path: tuple[ElementId, ...] | None = None
    passed: tuple[ElementId, ...] | None = None
    not_passed: tuple[ElementId, ...] | None = None
    waiting: tuple[ElementId, ...] | None = None
    incidents: tuple[ElementId, ...] | None = None
    retries: dict[ElementId, int] | None = None
    variables: dict[str, Any] | None = None


class Step(Struct, frozen=True, kw_only=True):
    """Something that is done to the instance, after which all work that is due gets done."""

    verb: Verb
    element: str | None = None
    name: str | None = None  # of a message, a signal or a command; a code; or how long to wait
    variables: dict[str, Any] = {}
    user: str | None = None
    groups: tuple[str, ...] = ()
    attributes: dict[str, Any] = {}
    reason: str | None = None
    evidence: tuple[str, ...] = ()
    refused: str | None = None  # the step must fail, with this in its message
    expect: Expectation | None = None
    line: int | None = None


class Scenario(Struct, frozen=True, kw_only=True):
    name: str = "A play"
    process: str | None = None
    draft: bool = False  # it may pass although the model has errors
    start: ElementId | None = None
    time: datetime | None = None
    business_key: str | None = None
    variables: dict[str, Any] = {}
    stand_ins: dict[str, tuple[Answer, ...]] = {}
    refused: str | None = None  # the start must fail, with this in its message
    steps: tuple[Step, ...] = ()
    line: int | None = None
