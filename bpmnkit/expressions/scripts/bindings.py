"""What a script can see: only the variables and objects that its source names."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.execution import Execution, Task
from bpmnkit.expressions.exposed import find_exposed
from bpmnkit.limits import Limits
from bpmnkit.model.expression import MISSING, Environment

_NAME = re.compile(r"(?<![\w$])(?<![\w)\]]\.)(?:[^\W\d]|\$)[\w$]*")
_UNQUOTED = re.compile(r"""(?<![\w.'"])[^\W\d]\w*""")
_FUNCTION = re.compile(r"(?<![\w$.])([\w$]++)\(")
_METHOD = re.compile(r"\.\s*+([\w$]++)\s*+\(")


class Mentions(Struct, frozen=True):
    names: frozenset[str]
    unquoted: frozenset[str]
    functions: frozenset[str]
    methods: frozenset[str]


@lru_cache(maxsize=1024)
def mentions(source: str) -> Mentions:
    return Mentions(*(frozenset(pattern.findall(source)) for pattern in (_NAME, _UNQUOTED, _FUNCTION, _METHOD)))


def variables(source: str, environment: Environment) -> dict[str, Any]:
    names = mentions(source).names
    return {name: environment.get(name) for name in environment.names() if name in names}


def objects(source: str, environment: Environment) -> dict[str, Any]:
    """As in JUEL, `execution` and `task` hide a variable, and a variable hides anything else."""
    unbound = mentions(source).names.difference(environment.names())
    found = {name: value for name in sorted(unbound) if (value := find_exposed(environment, name)) is not MISSING}
    if "connector" in unbound:
        found.setdefault("connector", Execution(environment))
    found["execution"] = Execution(environment)
    if environment.task is not None:
        found["task"] = Task(environment)
    return found


def out_of_time(limits: Limits) -> ExpressionError:
    return ExpressionError(f"the script ran past the limit of {limits.script_seconds:g} s (Limits.script_seconds)")


def out_of_memory(limits: Limits) -> ExpressionError:
    return ExpressionError(
        f"the script needs more than the limit of {limits.script_bytes:,} bytes (Limits.script_bytes)"
    )
