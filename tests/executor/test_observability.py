from datetime import timedelta

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import CollectorRegistry

from bpmnkit import Engine
from bpmnkit.observability import metrics, tracing
from tests.bpmn import flows, job, line, model
from tests.executor.support import fork


def test_metrics_count_what_waits_runs_and_fails(engine, clock):
    metrics.enable(engine, registry := CollectorRegistry())
    engine.deploy(model(line(job("divide", retry="R1/PT1S"))))
    engine.handler("divide")(lambda ctx: {"x": 1 / ctx["n"]})
    engine.start_many("main", [{"n": 0}, {"n": 1}, {"n": 2}])
    clock.advance(timedelta(seconds=42))

    def value(name, **labels):
        return registry.get_sample_value(f"bpmnkit_{name}", {"process": "main", "element": "divide", **labels})

    assert (value("jobs_pending"), value("jobs_oldest_seconds")) == (3, 42)
    engine.run_until_idle()
    assert (value("jobs_pending"), value("incidents"), value("incidents_raised_total")) == (None, 1, 1)
    assert (value("jobs_failed_total", exception="ZeroDivisionError"), value("job_run_seconds_count")) == (1, 3)
    assert registry.get_sample_value("bpmnkit_jobs_acquired_total") == 3


def test_metrics_count_conflicts(engine):
    metrics.enable(engine, registry := CollectorRegistry())
    engine.deploy(model(line(job("meddle"))))
    engine.handler("meddle")(lambda ctx: engine.instances.set_variables(ctx.instance_id, {"x": 1}))
    engine.start("main")
    engine.run_until_idle()
    assert registry.get_sample_value("bpmnkit_conflicts_total") == 1


def test_one_trace_follows_an_instance_across_jobs_and_workers(engine, url, clock):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    engine.deploy(model(fork(job("a", "work"), job("b", "work")), job("boom"), flows("join", "boom")))
    with Engine(url, clock=clock) as elsewhere:
        tracing.enable(engine, provider), tracing.enable(elsewhere, provider)
        elsewhere.handler("work")(lambda ctx: None)
        elsewhere.handler("boom")(lambda ctx: int("secret"))
        with provider.get_tracer("app").start_as_current_span("request"):
            engine.start("main")
        elsewhere.run_until_idle()
    found = {span.name: span for span in spans.get_finished_spans()}
    assert list(found) == ["request", "main a", "main b", "main boom"]
    assert len({span.context.trace_id for span in found.values()}) == 1
    assert found["main boom"].parent.span_id == found["main b"].context.span_id
    assert found["main boom"].status.description == "ValueError"
    assert "secret" not in found["main boom"].to_json()
