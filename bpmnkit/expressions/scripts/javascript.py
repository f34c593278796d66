"""JavaScript, in a fresh QuickJS context with no files, network or environment.

Under a time limit QuickJS cannot call Python. So the variables that a script names go in with it, and its writes
come out as a list of requests. When it needs an answer, such as an exposed method's result, it stops; the request is
served once, and the script runs again from the top with all answers so far. Its clock and random numbers are fixed,
so it takes the same path.
"""

import logging
import random
import time
from datetime import UTC
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
import quickjs
from msgspec import Struct

from bpmnkit.errors import BpmnError
from bpmnkit.expressions.coercion import to_json
from bpmnkit.expressions.errors import ExpressionError, shorten
from bpmnkit.expressions.exposed import Exposed
from bpmnkit.expressions.scripts import bindings, zones
from bpmnkit.expressions.scripts.wire import Wire
from bpmnkit.expressions.values import Handle
from bpmnkit.model.expression import Environment

log = logging.getLogger("bpmnkit.scripts")


class _Request(Struct, array_like=True):
    target: Any
    name: str | None  # None calls the target itself.
    arguments: list[Any] | None  # None reads a property.


class _Outcome(Struct):
    requests: list[_Request]
    printed: list[str]
    waiting: bool = False
    value: Any = None
    error: str | None = None
    bpmn_error: tuple[str, str | None] | None = None


def run(source: str, environment: Environment) -> Any:
    return _Run(source, environment).finish()


@cache
def _prelude() -> bytes:
    parts = (files(__package__).joinpath(name).read_text("utf-8") for name in ("java.js", "zone.js", "sandbox.js"))
    return bytes(quickjs.Context().compile("(() => {'use strict';" + "".join(parts) + "return run})()"))


class _Run:
    def __init__(self, source: str, environment: Environment) -> None:
        now = environment.now
        self.limits, self.wire = environment.limits, Wire(now.tzinfo, environment.limits.variable_depth)
        self.seconds_left = self.limits.script_seconds
        self.answers: list[Any] = []
        self.setting = {
            "source": source,
            "methods": list(bindings.mentions(source).methods),
            "objects": self.pack_each(bindings.objects(source, environment)),
            "variables": self.pack_each(bindings.variables(source, environment)),
            "names": environment.names(),
            "now": now.timestamp() * 1000,
            "zone": zones.shifts(now.tzinfo or UTC),
            "seed": random.getrandbits(32),
            "answers": self.answers,
        }

    def pack_each(self, values: dict[str, Any]) -> list[tuple[str, str]]:
        return [(name, to_json(self.wire.pack(value))) for name, value in values.items()]

    def finish(self) -> Any:
        while True:
            outcome = self.attempt()
            for request in outcome.requests:
                self.answers.append(self.wire.pack(self.serve(request)))
            if not outcome.waiting:
                return self.conclude(outcome)

    def attempt(self) -> _Outcome:
        if self.seconds_left <= 0:
            raise bindings.out_of_time(self.limits)
        started = time.thread_time()
        try:
            context = quickjs.Context()
            context.set_memory_limit(self.limits.script_bytes)
            context.set_time_limit(self.seconds_left)
            reply = context.eval_bytecode(_prelude())(to_json(self.setting))
            return msgspec.json.decode(reply, type=_Outcome)
        except (quickjs.JSException, ValueError, TypeError, RecursionError) as error:
            raise self.explain(str(error).partition("\n")[0]) from None
        finally:
            self.seconds_left -= time.thread_time() - started

    def serve(self, request: _Request) -> Any:
        target, arguments = self.unpack(request.target), [self.unpack(value) for value in request.arguments or ()]
        if request.name is None and isinstance(target, Exposed):
            return target.call_itself(arguments)
        if request.name is None or not isinstance(target, Handle):
            raise ExpressionError("the script called something that is not a function")
        return target.read(request.name) if request.arguments is None else target.call(request.name, arguments)

    def unpack(self, value: Any) -> Any:
        try:
            return self.wire.unpack(value)
        except (TypeError, ValueError, LookupError):
            raise ExpressionError("the script produced a value that is not data") from None

    def conclude(self, outcome: _Outcome) -> Any:
        for line in outcome.printed:
            log.info("%s", line)
        if outcome.bpmn_error:
            raise BpmnError(*outcome.bpmn_error)
        if outcome.error is not None:
            raise _failed(outcome.error)
        return self.unpack(outcome.value)

    def explain(self, message: str) -> ExpressionError:
        """What a script throws is in its outcome, so this is QuickJS's own failure."""
        if message.startswith("InternalError: interrupted"):
            return bindings.out_of_time(self.limits)
        if message == "null" or message.startswith("InternalError: out of memory"):
            return bindings.out_of_memory(self.limits)
        return _failed(message)


def _failed(message: str) -> ExpressionError:
    return ExpressionError(f"the script failed: {shorten(message, 500)}")
