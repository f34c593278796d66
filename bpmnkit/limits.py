"""The sizes past which bpmnkit refuses input, each set well above what real processes need."""

from msgspec import Struct


class Limits(Struct, frozen=True, kw_only=True):
    """Pass one as `Engine(limits=...)` to change any of them."""

    model_bytes: int = 20_000_000
    model_depth: int = 100
    variable_bytes: int = 64_000_000
    variable_depth: int = 100
    elements_per_step: int = 1_000_000
    call_depth: int = 200
    multi_instance_children: int = 200_000
    script_seconds: float = 2.0
    script_bytes: int = 64_000_000
    task_payload_bytes: int = 1_000_000
