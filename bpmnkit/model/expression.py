"""What the graph holds where a model has an expression or a script, and what such code can see."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from typing import Any, Final, Protocol

from msgspec import Struct, field

from bpmnkit.limits import Limits


class Missing(Enum):
    """The absence of a value, as opposed to `None`."""

    MISSING = "missing"


MISSING: Final = Missing.MISSING


class TaskData(Struct, kw_only=True):
    """The user task that a task listener sees, and may change."""

    id: str
    element_id: str
    name: str | None = None
    description: str | None = None
    assignee: str | None = None
    owner: str | None = None
    candidate_users: list[str] = field(default_factory=list)
    candidate_groups: list[str] = field(default_factory=list)
    priority: int = 50
    due_at: datetime | None = None
    follow_up_at: datetime | None = None
    form_key: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


class Place(Struct, frozen=True, kw_only=True):
    """Where in which instance some code runs."""

    instance_id: str
    execution_id: str
    definition_id: str
    process: str
    business_key: str | None
    started_by: str | None
    element_id: str
    element_name: str | None
    flow_id: str | None = None
    event: str | None = None


class Environment(Protocol):
    """The world as an expression or a script sees it. Values that it returns are shared: copy before changing."""

    def get(self, name: str, local: bool = False) -> Any:
        """The nearest variable of this name, or `MISSING`."""

    def set(self, name: str, value: Any, local: bool = False) -> None: ...

    def remove(self, name: str, local: bool = False) -> None: ...

    def names(self, local: bool = False) -> list[str]:
        """The names of all visible variables. No value is loaded."""

    def set_business_key(self, key: str | None) -> None: ...

    def exposed(self, name: str) -> Any:
        """The object that the application exposes under this name, or `MISSING`."""

    def invoke(self, label: str, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """Call the application's code. An argument that is this environment reaches it as a `Context`."""

    def language(self, name: str) -> "Callable[[str, Environment], Any] | None":
        """The runner that the application registered for a script language, by its lower-case name."""

    @property
    def place(self) -> Place: ...

    @property
    def task(self) -> TaskData | None: ...

    @property
    def result(self) -> Mapping[str, Any] | None:
        """What a handler returned or a person submitted, while output mappings run."""

    @property
    def now(self) -> datetime:
        """The step's time, in the engine's time zone."""

    @property
    def user(self) -> str | None:
        """Who caused this step."""

    @property
    def limits(self) -> Limits: ...


class Expression(Protocol):
    """An expression, a script or plain text, compiled once."""

    @property
    def text(self) -> str:
        """The source, as written in the model."""

    @property
    def constant(self) -> Any:
        """The value if it is plain text, else `MISSING`."""

    def __call__(self, environment: Environment, /) -> Any: ...
