"""Scripts: JUEL, sandboxed JavaScript and Python, and the languages that an application registers."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from msgspec import Struct

from bpmnkit.expressions.errors import ExpressionError
from bpmnkit.expressions.forms import Compiled, compile_juel
from bpmnkit.expressions.roots import Evaluator
from bpmnkit.model.expression import MISSING, Environment, Expression

# Each language's module, and the extra that installs its sandbox.
_SANDBOXES = {
    **dict.fromkeys(("javascript", "js", "ecmascript", "nashorn", "graal.js"), ("javascript", "javascript")),
    **dict.fromkeys(("python", "python3", "py", "jython"), ("python", "python-scripts")),
}
_PACKAGES = {"javascript": "quickjs", "python": "pydantic_monty"}
BUILT_IN_LANGUAGES = frozenset({"juel", *_SANDBOXES})


class ExternalScript(Struct, frozen=True):
    """A script in a file of its own, which a deployment does not include."""

    text: str
    constant: Any = MISSING

    def __call__(self, environment: Environment, /) -> Any:
        raise ExpressionError(f"the script '{self.text}' is not in the model: paste it in, or use a handler")


def compile_script(language: str, source: str) -> Expression:
    """A runner that the application registered for the language comes before a built-in one."""
    name = language.strip().lower()
    juel = compile_juel(source.strip()) if name == "juel" else None
    built_in: Evaluator = juel.evaluate if isinstance(juel, Compiled) else partial(_run_in_sandbox, name, source)

    def run(environment: Environment) -> Any:
        runner = environment.language(name)
        return runner(source, environment) if runner else built_in(environment)

    script = Compiled(source, run, juel.trees if isinstance(juel, Compiled) else (None,))
    script.language = name
    return script


def missing_extra(language: str) -> str | None:
    """The extra that a built-in language needs, if it is not installed."""
    module, extra = _SANDBOXES.get(language, (None, None))
    return extra if module and not find_spec(_PACKAGES[module]) else None


def _run_in_sandbox(language: str, source: str, environment: Environment) -> Any:
    if language not in _SANDBOXES:
        raise ExpressionError(f"nothing runs {language} (register engine.script_language('{language}', runner))")
    module, extra = _SANDBOXES[language]
    try:
        sandbox = import_module(f"{__name__}.{module}")
    except ModuleNotFoundError as error:
        raise ExpressionError(f"{language} scripts need an extra (pip install 'bpmnkit[{extra}]')") from error
    return sandbox.run(source, environment)
