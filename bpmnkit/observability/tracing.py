"""OpenTelemetry spans. Each job stores the span that made it, so a trace follows its instance across workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from bpmnkit.engine import Engine
from bpmnkit.persistence.observers import Observer
from bpmnkit.persistence.store import Store
from bpmnkit.persistence.wait_rows import JobRow
from bpmnkit.persistence.work import Work

_W3C = TraceContextTextMapPropagator()


def enable(engine: Engine, provider: trace.TracerProvider | None = None) -> None:
    spans = _Spans(engine._store, trace.get_tracer("bpmnkit", tracer_provider=provider))
    engine._store.observers.append(spans)
    engine._store.sealing.append(spans.hand_on)


class _Spans(Observer):
    def __init__(self, store: Store, tracer: trace.Tracer) -> None:
        self._store = store
        self._tracer = tracer

    @contextmanager
    def running(self, job: JobRow) -> Iterator[None]:
        process = self._store.catalog.get(self._store.db, job.definition_id).process.id
        attributes: dict[str, str | int] = {
            "bpmn.process": process,
            "bpmn.element_id": job.element_id,
            "bpmn.instance_id": job.instance_id or "",
            "bpmn.job.kind": job.kind,
            "bpmn.job.attempt": job.failures + 1,
        }
        parent = _W3C.extract({"traceparent": job.trace or ""})
        # Spans get the exception's class alone, since its message may quote variables.
        with self._tracer.start_as_current_span(
            f"{process} {job.element_id}",
            parent,
            trace.SpanKind.CONSUMER,
            attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield
            except Exception as error:
                span.set_status(trace.StatusCode.ERROR, type(error.__cause__ or error).__name__)
                raise

    def hand_on(self, work: Work) -> None:
        if not work.jobs:
            return
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        if not carrier:  # the caller has no span, and the jobs of one step still belong together
            with self._tracer.start_as_current_span("step", kind=trace.SpanKind.PRODUCER):
                _W3C.inject(carrier)
        for job in work.jobs:
            if job.instance_id is not None:  # each firing of a start timer begins a trace of its own
                job.trace = carrier.get("traceparent")
