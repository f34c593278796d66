"""`engine.instances`."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import sqlalchemy as sa

from bpmnkit import records, runtime
from bpmnkit.checks import check_key, listed
from bpmnkit.clock import to_datetime
from bpmnkit.errors import Conflict, InvalidInput, NotFound
from bpmnkit.persistence import positions
from bpmnkit.persistence.sql import Query, param
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import instances, jobs
from bpmnkit.persistence.work import Work
from bpmnkit.runtime.state import Execution, Instance, Wait
from bpmnkit.services import pausing, triggers
from bpmnkit.services.acts import Act, Progress
from bpmnkit.services.instance_records import SELECT, record_of, record_of_row
from bpmnkit.services.instance_search import Filters, Search, checked_ids
from bpmnkit.services.migration import Migrator
from bpmnkit.tasks.access import Who

_i = instances.c
_GET = Query(SELECT.where(_i.id == param("id")), "id")
_DUE = Query(sa.select(jobs.c.id, jobs.c.due_at).where(jobs.c.instance_id == param("id")), "id")


class Instances:
    """Each act takes an `actor` and a `reason`, which go into the instance's history with it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    # Finding

    def get(self, id: str) -> records.Instance:
        for row in self._store.db.rows(_GET, _checked(id)):
            return record_of_row(self._store, *row)
        hint = "".join(
            f"; it is the business key of {i.id}" for i in self.list(business_key=id, order="newest", limit=1)
        )
        raise NotFound(f"there is no instance {id!r}{hint}")

    def list(
        self, *, limit: int | None = None, after: str | None = None, order: str = "oldest", **filters: Unpack[Filters]
    ) -> list[records.Instance]:
        rows = Search(self._store, filters).rows(SELECT, limit, after, order)
        return [record_of_row(self._store, *row) for row in rows]

    def count(self, **filters: Unpack[Filters]) -> int:
        return Search(self._store, filters).count()

    def variables(self, id: str, *, element_id: str | None = None) -> dict[str, Any]:
        """Those of the process's own scope, also after it has ended; or all that an active element sees."""

        def read(work: Work) -> dict[str, Any]:
            instance = work.instance(_checked(id))
            return {name: work.fresh(instance, v) for name, v in _scope(work, instance, element_id).visible().items()}

        return self._store.read(read)

    def waits(self, id: str) -> builtins.list[records.Wait]:
        """What the instance waits for, oldest first."""
        found = self._store.read(lambda work: open_waits(work, work.instance(_checked(id))))
        due = dict(self._store.db.rows(_DUE, id))  # a retry or an operator may have moved it
        return [
            records.Wait(
                id=wait.id,
                instance_id=id,
                element_id=wait.element,
                kind=wait.kind,
                name=wait.name,
                due_at=None if wait.due is None else to_datetime(due.get(wait.id, wait.due)),
            )
            for _, wait in found
        ]

    def tokens(self, id: str) -> dict[str, int]:
        """How many tokens are at each element."""
        db = self._store.db
        return dict(positions.count_tokens(db, self._store.catalog.get(db, self.get(id).definition_id), _i.id == id))

    # Moving on

    def trigger(
        self, id: str, element_id: str, variables: Mapping[str, Any] | None = None, *, actor: Who = None,
        reason: str | None = None,
    ) -> None:  # fmt: skip
        """Continue the oldest wait at a receive task or a message or signal event, as if its event had come."""
        check_key("element_id", element_id, optional=False)
        act = Act("trigger", actor, reason)

        def step(work: Work) -> None:
            work.hold(f"{id} {element_id}")
            instance = work.active(_checked(id))
            if found := triggers.oldest(work, instance, element_id):
                if act.is_signed:
                    act.note(work, instance, element_id)
                runtime.resume(work, *found, variables)
                return
            places = ", ".join(dict.fromkeys(f"{w.element} ({w.kind})" for _, w in open_waits(work, instance)))
            raise NotFound(f"instance {id} waits for no event at {element_id!r}; it waits at {places}")

        self._store.run(step, act.user)

    def set_variables(
        self, id: str, variables: Mapping[str, Any], *, element_id: str | None = None, actor: Who = None,
        reason: str | None = None,
    ) -> None:  # fmt: skip
        """In the process's own scope, or as an active element would set them, which reaches its local ones."""
        act = Act("set variables", actor, reason)

        def step(work: Work) -> None:
            instance = work.instance(_checked(id))
            if instance.status != "active" or instance.watched:  # a condition could move one that is suspended
                work.active(id)
            if act.is_signed:  # else the history's record of each variable says it all
                act.note(work, instance, element_id)
            runtime.set_variables(work, _scope(work, instance, element_id), variables)

        self._store.run(step, act.user)

    def modify(
        self, id: str, *, cancel: Sequence[str] = (), start_before: Sequence[str] = (),
        variables: Mapping[str, Any] | None = None, actor: Who = None, reason: str | None = None,
    ) -> records.Instance:  # fmt: skip
        """In one step, set variables, cancel every run of some elements, and put a token before others.

        An instance that is left with no token is cancelled.
        """
        cancel, start_before = element_ids("cancel", cancel), element_ids("start_before", start_before)
        if not (cancel or start_before or variables):
            raise InvalidInput("name elements to cancel or to start before")
        act = Act("modify", actor, reason)

        def step(work: Work) -> records.Instance:
            instance = work.active(_checked(id))
            act.note(work, instance, cancel=cancel, start_before=start_before)
            runtime.modify(work, instance, cancel, start_before, variables)
            return record_of(work, instance)

        return self._store.run(step, act.user)

    def migrate(
        self, ids: str | Iterable[str], *, to_version: int | None = None, mapping: Mapping[str, str] | None = None,
        dry_run: bool = False, progress: Progress = None, actor: Who = None, reason: str | None = None,
    ) -> records.Migration:  # fmt: skip
        """Move instances to a version of their process, the latest by default. Equal ids need no `mapping`.

        Each moves wholly or not at all, and the result names those that could not. The same call resumes a batch.
        """
        migrator = Migrator(self._store, to_version, mapping or {}, bool(dry_run), Act("migrate", actor, reason))
        return migrator.run(checked_ids(ids), progress)

    # Stopping

    def suspend(self, id: str, *, actor: Who = None, reason: str | None = None) -> None:
        """Stop an instance, and all that it called, from moving until it is resumed."""
        pausing.switch_one(self._store, _checked(id), True, Act("suspend", actor, reason))

    def resume(self, id: str, *, actor: Who = None, reason: str | None = None) -> None:
        pausing.switch_one(self._store, _checked(id), False, Act("resume", actor, reason))

    def cancel(self, id: str, reason: str | None = None, *, actor: Who = None) -> None:
        """End an instance and all that it called. Cancelling twice is no error."""
        act = Act("cancel", actor, reason)

        def step(work: Work) -> None:
            row = work.read_instance(_checked(id))
            if row.status == "completed":
                raise Conflict(f"instance {id} is completed")
            if row.status == "active":
                act.note(work, instance := work.adopt(row))
                runtime.cancel(work, instance, act.reason)
                for member in work.instances.values():
                    member.suspended = member.suspended and member.status == "active"

        self._store.run(step, act.user)


def _checked(id: str) -> str:
    check_key("the instance's id", id, optional=False)
    return id


def element_ids(what: str, given: Iterable[str] | None) -> list[str]:
    ids = [] if given is None else listed(what, given)
    for id in ids:
        check_key(f"an element's id in {what}", id, optional=False)
    return ids


def _scope(work: Work, instance: Instance, element_id: str | None) -> Execution:
    if element_id is None:
        return instance.root
    work.load_all(instance)
    found = [execution for execution in instance.root.walk() if execution.element.id == element_id]
    bodies = {execution.parent for execution in found}
    found = [execution for execution in found if execution not in bodies]
    if len(found) > 1:
        raise Conflict(f"instance {instance.id} is at {element_id} {len(found)} times, so it is unclear which is meant")
    if not found:
        raise NotFound(f"instance {instance.id} is not at {element_id!r}")
    return found[0]


def open_waits(work: Work, instance: Instance) -> list[tuple[Execution, Wait]]:
    work.load_all(instance)
    return sorted(((e, wait) for e in instance.root.walk() for wait in e.waits), key=lambda found: found[1].id)
