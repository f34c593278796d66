"""The filters of `list` and `count`: checking them, and choosing the index that leads."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypedDict, get_args

from bpmnkit.actor import Actor
from bpmnkit.checks import check_count, check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.persistence.database import Database
from bpmnkit.persistence.listing import moment, one_of
from bpmnkit.persistence.sql import Query
from bpmnkit.tasks import queues
from bpmnkit.tasks.policy import Policy
from bpmnkit.tasks.queues import NEVER, Queue
from bpmnkit.tasks.search import Shape, Test, ranks_of
from bpmnkit.tasks.selectors import EVERY_TASK, NO_TASK, Selector, having
from bpmnkit.tasks.state import OPEN, SlaStatus, Status, dump, personal_roles, roles_of

ORDERS = ("oldest", "newest", "priority", "due", "urgency")
MOST_QUEUES = 200  # each is a subquery, and SQLite joins no more than 500

Names = str | Collection[str] | None


class Position(NamedTuple):
    """Where a task stands, in every order."""

    id: str
    priority: int = 0
    due_at: int | None = None
    deadline: int | None = None

    def ranks(self, order: str) -> tuple[int, ...]:
        due_at, deadline = (NEVER if at is None else at for at in (self.due_at, self.deadline))
        return {"priority": (-self.priority,), "due": (due_at,), "urgency": (deadline, -self.priority)}.get(order, ())


class Filters(TypedDict, total=False):
    """Where several names are given, any of them will do. A filter that is None is left out."""

    status: Names
    """Also "open", the default, and "all"."""
    ids: Names
    instance_id: str | None
    business_key: str | None
    process: str | None
    definition_id: str | None
    element_id: str | None
    type: Names
    assignee: str | None
    unassigned: bool | None
    candidate_user: Names
    candidate_group: Names
    involving: str | None
    """A user who is its assignee, its owner or a candidate user."""
    visible_to: Actor | None
    sla_status: Names
    due_after: datetime | None
    due_before: datetime | None
    attributes: Mapping[str, Any] | None
    where: Selector | None


_KNOWN = Filters.__optional_keys__
_STATUSES = {"open": OPEN, "all": get_args(Status)} | {status: (status,) for status in get_args(Status)}


class Search:
    def __init__(self, policy: Policy, filters: Filters) -> None:
        if unknown := filters.keys() - _KNOWN:
            raise InvalidInput(f"tasks have no filter {min(unknown)!r}; they have {', '.join(sorted(_KNOWN))}")
        self._policy = policy
        self._given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        self._tests: list[Test] = []
        self._values: dict[str, Any] = {}
        self._roles: list[list[str]] = []  # each list finds every task that fits
        self._statuses = _statuses(self._given.pop("status", "open"))
        for name, value in self._given.items():
            self._add(name, value)
        self._queues = self._lead()

    def _bind(self, value: object) -> str:
        name = f"p{len(self._values)}"
        self._values[name] = value
        return name

    def _add(self, name: str, value: Any) -> None:
        match name:
            case "instance_id" | "definition_id" | "element_id":
                self._tests.append(("is", name, self._bind(_text(name, value))))
            case "business_key" | "process":
                self._fixed(name, _text(name, value))
            case "due_after" | "due_before":
                self._fixed(name, moment(name, value))
            case "ids" | "type":
                self._tests.append(("in", "id" if name == "ids" else name, self._bind(dump(_names(name, value)))))
            case "assignee":
                self._tests.append(("is", name, self._bind(_text(name, value))))
                self._roles.insert(0, [f"assignee:{value}"])
            case "unassigned":
                self._tests.append(("unassigned",) if value else ("not", ("unassigned",)))
            case "candidate_user" | "candidate_group":
                self._tests.append(self._any_role([f"{name[10:]}:{one}" for one in _names(name, value)]))
            case "involving":
                self._tests.append(self._any_role(personal_roles(_text(name, value))))
            case "visible_to":
                self._visible_to(value)
            case "attributes" if isinstance(value, Mapping):
                self._tests.append(self._selected(having(value)))
            case "where" if isinstance(value, Selector):
                self._tests.append(self._selected(value))
            case "attributes" | "where":
                raise InvalidInput("attributes takes a mapping, and where a selector such as having(region=...)")

    def _fixed(self, name: str, value: object) -> None:
        self._tests.append((name,))
        self._values[name] = value

    def _any_role(self, roles: list[str], leads: bool = True) -> Test:
        if leads:
            self._roles.append(roles)
        return "roles", self._bind(dump(roles))

    def _visible_to(self, actor: Actor) -> None:
        if not isinstance(actor, Actor):
            raise InvalidInput(f"visible_to must be an Actor, not {type(actor).__name__}")
        self._tests.append(self._selected(self._policy.scope(actor)))
        if (supervised := self._policy.supervises(actor)) != EVERY_TASK:
            eligible = self._any_role(roles_of(actor.id, actor.groups), leads=supervised == NO_TASK)
            self._tests.append(("any", eligible, self._selected(supervised)))

    def _selected(self, selector: Selector) -> Test:
        if selector.operator == "type":
            return "in", "type", self._bind(dump(selector.values))
        if selector.operator == "attribute":
            return "attribute", self._bind(_text("an attribute", selector.name)), self._bind(dump(selector.values))
        return selector.operator, *map(self._selected, selector.parts)

    def _lead(self) -> list[Queue]:
        """Add the two conditions that have indexes, so that only the narrowest one is used."""
        given, statuses = self._given, self._statuses
        by_key = "instance_id" in given or "business_key" in given or "ids" in given
        only_open = all(status in OPEN for status in statuses)
        found = self._fitting_queues() if only_open and not by_key else []
        led = by_key or bool(found)
        if "sla_status" in given:
            wanted = _names("sla_status", given["sla_status"], get_args(SlaStatus))
            if led or len(wanted) != 1:
                self._tests.append(("in, unindexed", "sla_status", self._bind(dump(wanted))))
            else:
                self._tests.append(("is", "sla_status", self._bind(wanted[0])))
                led = wanted[0] in ("active", "paused", "breached") or not only_open
        if only_open:
            self._tests.append(("open, unindexed",) if led else ("open",))
        if statuses not in (OPEN, _STATUSES["all"]):
            self._tests.append(("in", "status", self._bind(dump(statuses))))
        return found

    def _fitting_queues(self) -> list[Queue]:
        given = self._given
        if given.get("sla_status") == "breached" and "assignee" not in given:
            for part in having(given.get("attributes")).parts:
                if "" not in part.values and len(part.values) <= MOST_QUEUES:
                    return [queues.of_breaches(part.name, value) for value in part.values]
        statuses = ("pending",) if given.get("unassigned") else self._statuses
        fewest = min(self._roles or [[]], key=len)
        found = queues.of_roles(fewest, statuses)
        return found if len(found) <= MOST_QUEUES else []

    def rows(
        self, db: Database, query: Callable[[Shape], Query], order: str = "oldest", limit: int | None = None,
        offset: int = 0, after: Position | None = None,
    ) -> list[Any]:  # fmt: skip
        one_of("order", order, ORDERS)
        tests, values = self._tests, self._values.copy()
        if limit is not None or offset:
            check_count("offset", offset)
            check_count("limit", 0 if limit is None else limit)
            values.update(limit=NEVER if limit is None else limit, offset=offset)
        if after:
            tests, values["after"] = [*tests, ("after", order)], after.id
            values.update(zip(ranks_of(order), after.ranks(order), strict=True))
        heads = tuple(limit is not None and queue.order == order for queue in self._queues)
        for number, queue in enumerate(self._queues):
            start = queues.entry(queue, *after[:3]) if after and queue.order == order else queue.prefix
            values[f"from{number}"], values[f"to{number}"] = start, queue.prefix + "~"
        if any(heads):
            values["reach"] = values["limit"] + offset
        return db.rows(query(Shape(tuple(tests), heads, order, tuple(values))), *values.values())


def _text(what: str, value: Any) -> str:
    check_key(what, value, optional=False)
    return value  # type: ignore[no-any-return]


def _names(what: str, value: Any, choices: tuple[str, ...] = ()) -> list[str]:
    names = [
        _text(what, name) for name in (value if isinstance(value, Iterable) and not isinstance(value, str) else [value])
    ]
    for name in names if choices else ():
        one_of(what, name, choices)
    return names


def _statuses(value: Any) -> tuple[str, ...]:
    if value == "open":
        return OPEN
    wanted = {status for name in _names("status", value, tuple(_STATUSES)) for status in _STATUSES[name]}
    return tuple(status for status in _STATUSES["all"] if status in wanted)
