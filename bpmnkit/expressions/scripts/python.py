"""Python, in Monty: an interpreter for a subset of the language, in worker processes, with no files or network."""

import atexit
import logging
import os
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from keyword import iskeyword
from typing import Any
from uuid import UUID

import msgspec
import pydantic_monty as monty

from bpmnkit.errors import BpmnError
from bpmnkit.expressions import methods
from bpmnkit.expressions.coercion import to_json
from bpmnkit.expressions.errors import ExpressionError, shorten
from bpmnkit.expressions.exposed import Exposed
from bpmnkit.expressions.methods import spin
from bpmnkit.expressions.scripts import bindings
from bpmnkit.expressions.values import Handle, admit
from bpmnkit.model.expression import Environment

log = logging.getLogger("bpmnkit.scripts")

_WORKERS = 32  # A script keeps its worker while it waits for an exposed method, so the CPU count is too few.
_HOST_CALLS = 1_000_000  # The time limit is what stops a script; Monty's default of 1,000 would come first.
_THROWN = "BpmnError "
_IMPORT = re.compile(r"from (?:org|bpmnkit)[\w.]* import BpmnError\b")
# Monty can neither subclass Exception nor import uuid.
_PRELUDE = f"""
def BpmnError(code, message=None):
    import json
    return RuntimeError({_THROWN!r} + json.dumps([str(code), None if message is None else str(message)]))
"""
_UUIDS = """
class UUID:
    def __init__(self, text): self.text = text
    def __str__(self): return self.text
    def __repr__(self): return f"UUID('{self.text}')"
    def __eq__(self, other): return repr(self) == repr(other)
    def __hash__(self): return hash(self.text)
_uuids = [UUID(text) for text in _uuids]
_uuids
"""


def run(source: str, environment: Environment) -> Any:
    return _Run(environment).finish(source)


@cache
def _pool(process_id: int) -> monty.Monty:
    """One for each process, because a forked child must not share its parent's pipes."""
    pool = monty.Monty(max_processes=_WORKERS).__enter__()
    atexit.register(_close, pool, process_id)
    return pool


def _close(pool: monty.Monty, owner: int) -> None:
    if os.getpid() == owner:
        pool.__exit__(None, None, None)


class _Run:
    def __init__(self, environment: Environment) -> None:
        self.environment, self.limits = environment, environment.limits
        self.uuids: dict[UUID, Any] = {}
        self.failure: BaseException | None = None
        self.deadline = 0.0

    def finish(self, source: str) -> Any:
        try:
            with self.session() as session:
                return self.leave(self.drive(self.start(session, source)))
        except monty.MontyError as error:
            if self.failure is None:
                raise self.explain(error) from None
        raise self.failure

    def drive(self, state: Any) -> Any:
        """Stepping from here means that a script cannot catch what must end it."""
        while self.failure is None:
            if isinstance(state, monty.MontyComplete):
                return state.output
            if time.monotonic() > self.deadline:
                raise bindings.out_of_time(self.limits)
            state = state.resume_auto()
        raise self.failure

    def session(self) -> monty.MontySession:
        now, limits = self.environment.now, self.limits
        policy: monty.OSPolicy = {"datetime": now, "sleep": "zero"}
        if zone := getattr(now.tzinfo, "key", None):
            policy["timezone"] = zone
        allowed: monty.ResourceLimits = {
            "max_feed_duration_secs": limits.script_seconds,
            "max_memory": limits.script_bytes,
            "max_suspensions": _HOST_CALLS,
        }
        return _pool(os.getpid()).checkout(script_name="script", limits=allowed, os_policy=policy)

    def start(self, session: monty.MontySession, source: str) -> Any:
        bound = bindings.variables(source, self.environment) | bindings.objects(source, self.environment)
        if "BpmnError" in source:
            session.feed_run(_PRELUDE)
        if uuids := list(set(_uuids_in(bound))):
            stand_ins = session.feed_run(_UUIDS, inputs={"_uuids": list(map(str, uuids))})
            self.uuids = dict(zip(uuids, stand_ins, strict=True))
        mentioned = bindings.mentions(source)
        lookup = dict.fromkeys(("S", "JSON"), self.function(lambda arguments: _Json(spin.parse(*arguments))))
        lookup |= {name: self.enter(value, name in mentioned.functions) for name, value in bound.items()}
        # A lookup costs a round trip to the worker, and loses to a built-in such as `id`. An input does neither.
        read = (bound.keys() & mentioned.unquoted) - mentioned.functions
        inputs = {name: lookup[name] for name in read if name.isidentifier() and not iskeyword(name)}
        self.deadline = time.monotonic() + self.limits.script_seconds
        code = _IMPORT.sub("pass", textwrap.dedent(source))
        return session.feed_start(code, inputs=inputs, external_lookup=lookup, print_callback=self.print)

    def print(self, stream: str, text: str) -> None:
        log.info("%s", text.rstrip("\n"))

    def function(self, call: Callable[[list[Any]], Any]) -> Callable[..., Any]:
        return lambda *arguments: self.serve(lambda: call([self.leave(value) for value in arguments]))

    def serve(self, request: Callable[[], Any]) -> Any:
        """The application's time does not count against the script, and its exceptions are kept as they are."""
        started = time.monotonic()
        try:
            return self.enter(request())
        except BaseException as error:
            self.failure = error
            raise SystemExit from None
        finally:
            self.deadline += time.monotonic() - started

    def enter(self, value: Any, called: bool = False) -> Any:
        match value:
            case list():
                return [self.enter(item) for item in value]
            case dict():
                return {key: self.enter(item) for key, item in value.items()}
            case UUID():
                return self.uuids.get(value) or str(value)
            case Exposed() if called:
                return self.function(value.call_itself)
            case Handle():
                return _Remote(value, self)
        return value

    def leave(self, value: Any) -> Any:
        if isinstance(value, Handle) and not isinstance(value, _Json):
            return value
        return admit(value, self.limits.variable_depth, _from_sandbox)

    def explain(self, error: monty.MontyError) -> Exception:
        cause = error.exception()
        is_late = isinstance(cause, TimeoutError) and "limit exceeded" in str(cause)  # a script may raise one too
        if is_late or getattr(error, "timed_out", False):
            return bindings.out_of_time(self.limits)
        if isinstance(cause, MemoryError):
            return bindings.out_of_memory(self.limits)
        if thrown := _thrown(str(cause)):
            return thrown
        frames = error.traceback() if isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError) else []
        line = f" (line {frames[-1].line})" if frames else ""
        return ExpressionError(f"the script failed: {type(cause).__name__}: {shorten(str(cause), 500)}{line}")


def _thrown(message: str) -> BpmnError | None:
    if not message.startswith(_THROWN):
        return None
    try:
        return BpmnError(*msgspec.json.decode(message.removeprefix(_THROWN), type=tuple[str, str | None]))
    except ValueError:
        return None


def _from_sandbox(value: Any) -> Any:
    if isinstance(value, _Json):
        return value.data
    if isinstance(value, monty.MontyClassProxy):
        return UUID(value.attributes["text"]) if value.name == "UUID" else value.attributes
    raise ExpressionError(f"a Python {type(value).__name__} (which is not data)")


def _uuids_in(value: Any) -> Iterator[UUID]:
    if isinstance(value, UUID):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _uuids_in(item)


class _Json(Handle):
    """What `S()` returns: a private copy of the data, with Spin's methods."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def call(self, name: str, arguments: Sequence[Any]) -> Any:
        if name == "toString":
            return to_json(self.data)
        change = methods.may_change(name, len(arguments)) and methods.changer(self.data, name)
        result = (
            methods.apply(change, self.data, name, arguments) if change else methods.call(self.data, name, arguments)
        )
        if name in ("elements", "elementList"):
            return list(map(_Json, result))
        return _Json(result) if name in spin.GIVES_NODE or name == "jsonPath" else result


class _Remote(monty.ClassInstance):
    """A handle, as the sandbox sees it. None of its Python attributes can be reached."""

    def __init__(self, handle: Handle, run: _Run) -> None:
        super().__init__(handle)
        self._run = run

    def lookup_lazy_attrs(self, name: str) -> Any:
        return self._run.serve(lambda: self.value.read(name))

    def call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs:
            raise TypeError(f"{name}() takes its arguments by position")
        return self._run.function(lambda arguments: self.value.call(name, arguments))(*args)
