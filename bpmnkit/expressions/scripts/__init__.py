"""Scripts: JUEL, sandboxed JavaScript and Python, and the languages that an application registers."""

from typing import Any

from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.forms import Compiled, compile_juel, trees_of
from bpmnkit.model.expression import Environment, Expression

BUILT_IN_LANGUAGES = frozenset({"juel"})


def compile_script(language: str, source: str) -> Expression:
    name = language.strip().lower()
    juel = compile_juel(source.strip()) if name == "juel" else None

    def run(environment: Environment) -> Any:
        if runner := environment.language(name):
            return runner(source, environment)
        if juel:
            return juel(environment)
        raise ExpressionError(f"nothing runs {name} scripts (register engine.script_language('{name}', runner))")

    return Compiled(source, run, trees_of([juel]) if juel else (None,))
