"""Prometheus metrics (`metrics.enable`) and OpenTelemetry spans (`tracing.enable`). Each needs its extra."""
