"""Prometheus metrics: counters of what this process does, and gauges that are read from the store when scraped."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import sqlalchemy as sa
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bpmnkit.engine import Engine
from bpmnkit.errors import StoreError
from bpmnkit.persistence.observers import Observer
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.tables.core import definitions, job_is, jobs
from bpmnkit.persistence.wait_rows import JobRow

_PLACE = ("process", "element")


def enable(engine: Engine, registry: CollectorRegistry = REGISTRY) -> None:
    engine._store.observers.append(_Counters(engine._store, registry))
    registry.register(_Gauges(engine._store))


class _Counters(Observer):
    def __init__(self, store: Store, registry: CollectorRegistry) -> None:
        self._store = store
        self._acquired = Counter("bpmnkit_jobs_acquired", "Jobs leased.", registry=registry)
        self._failed = Counter("bpmnkit_jobs_failed", "Failed attempts.", (*_PLACE, "exception"), registry=registry)
        self._incidents = Counter("bpmnkit_incidents_raised", "Incidents raised.", _PLACE, registry=registry)
        self._seconds = Histogram("bpmnkit_job_run_seconds", "Time of an attempt.", _PLACE, registry=registry)
        self._conflicts = Counter("bpmnkit_conflicts", "Steps replayed after losing a race.", registry=registry)

    def _place(self, job: JobRow) -> tuple[str, str]:
        return self._store.catalog.get(self._store.db, job.definition_id).process.id, job.element_id

    def acquired(self, count: int) -> None:
        self._acquired.inc(count)

    def running(self, job: JobRow) -> AbstractContextManager[object]:
        return self._seconds.labels(*self._place(job)).time()

    def failed(self, job: JobRow, error_type: str, incident: bool) -> None:
        self._failed.labels(*self._place(job), error_type).inc()
        self._incidents.labels(*self._place(job)).inc(incident)

    def conflict(self) -> None:
        self._conflicts.inc()


class _Gauges(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self._store.time()
        try:
            due = self._groups(job_is("ready"), job_is("scheduled") & (jobs.c.due_at <= now))
            failed = self._groups(job_is("failed"))
        except StoreError:  # the counters are still worth having
            return
        pending = GaugeMetricFamily("bpmnkit_jobs_pending", "Jobs that are due and not taken.", labels=_PLACE)
        age = GaugeMetricFamily("bpmnkit_jobs_oldest_seconds", "How long the oldest has been due.", labels=_PLACE)
        incidents = GaugeMetricFamily("bpmnkit_incidents", "Open incidents.", labels=_PLACE)
        for process, element, count, oldest in due:
            pending.add_metric((process, element), count)
            age.add_metric((process, element), max(now - oldest, 0) / 1e6)
        for process, element, count, _ in failed:
            incidents.add_metric((process, element), count)
        yield from (pending, age, incidents)

    def _groups(self, *conditions: sa.ColumnElement[bool]) -> list[tuple[str, str, int, int]]:
        """One select for each condition, so that each uses its index and timers that are not due cost nothing."""
        columns = (jobs.c.definition_id, jobs.c.element_id, jobs.c.due_at)
        found = sa.union_all(*(sa.select(*columns).where(condition) for condition in conditions)).subquery().c
        place = (definitions.c.process, found.element_id)
        select = sa.select(*place, sa.func.count(), sa.func.min(found.due_at)).group_by(*place)
        return [tuple(row) for row in self._store.db.select(select.where(definitions.c.id == found.definition_id))]
