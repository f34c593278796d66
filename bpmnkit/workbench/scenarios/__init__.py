"""Scenarios: plays of a model that are kept as YAML, with what is expected of them."""
