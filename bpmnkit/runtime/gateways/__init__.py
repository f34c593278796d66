"""Gateways: where tokens choose, split and join."""
