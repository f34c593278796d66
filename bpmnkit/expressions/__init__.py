"""JUEL, `{{ }}` templates and scripts, compiled once into callables. Timers are in `schedules`."""

from bpmnkit.expressions.coercion import to_int, to_text
from bpmnkit.expressions.errors import ExpressionError, UnknownVariable
from bpmnkit.expressions.forms import (
    compile_juel,
    compile_template,
    constant,
    handler_name,
    list_of,
    map_of,
    run_for_effect,
    variable,
)
from bpmnkit.expressions.scripts import BUILT_IN_LANGUAGES, ExternalScript, compile_script
from bpmnkit.expressions.usage import Usage, inspect

__all__ = [
    "BUILT_IN_LANGUAGES",
    "ExpressionError",
    "ExternalScript",
    "UnknownVariable",
    "Usage",
    "compile_juel",
    "compile_script",
    "compile_template",
    "constant",
    "handler_name",
    "inspect",
    "list_of",
    "map_of",
    "run_for_effect",
    "to_int",
    "to_text",
    "variable",
]
