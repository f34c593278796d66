"""The half of `Engine` that takes the application's code."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from bpmnkit.application.arguments import timeout_seconds
from bpmnkit.application.contracts import Model, with_inputs, with_outputs
from bpmnkit.awaiting import Visit, resolve
from bpmnkit.checks import check_key
from bpmnkit.errors import InvalidInput
from bpmnkit.jobs.throttle import limited
from bpmnkit.model import Environment
from bpmnkit.runtime import calls
from bpmnkit.runtime.registry import HandlerFunction, Registry

if TYPE_CHECKING:
    from bpmnkit.application.http import ClientOptions

Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    inputs: Model | None
    """A pydantic model, which is filled from the variables and passed as the second argument."""
    outputs: Model | None
    """A pydantic model that the result must fit."""
    concurrency: int | None
    """The most calls at once in this process."""
    timeout: timedelta | None
    """After so long the call fails. A coroutine is cancelled, but a thread cannot be, and runs on."""


class Bindings:
    def __init__(self) -> None:
        self._registry = Registry()

    @property
    def registered(self) -> Registry:
        """The application's code by name, to look at: `handlers`, `topics`, `relays`, `exposed` and `languages`."""
        return self._registry

    def handler(self, name: str, **options: Unpack[Options]) -> Callable[[Function], Function]:
        """Register a function for `${name}`, a `camunda:class` or `connectorId` of that name, or that element's id."""
        return _registering(self._registry.handlers, "a handler's name", name, partial(_handler, **options))

    def topic(self, name: str, **options: Unpack[Options]) -> Callable[[Function], Function]:
        """Register a function that serves the external tasks of a topic, so that they need no separate worker."""
        return _registering(self._registry.topics, "a topic", name, partial(_handler, **options))

    def relay(
        self, topic: str, *, concurrency: int | None = None, timeout: timedelta | None = None
    ) -> Callable[[Function], Function]:
        """Register a function that delivers a topic's messages from the outbox. It is given an `OutboxMessage`."""
        wrap = partial(_relay, concurrency=concurrency, timeout=timeout)
        return _registering(self._registry.relays, "a topic", topic, wrap)

    def fallback_handler(self, function: Function) -> Function:
        """Register a function for whatever has no handler of its own. It finds the name asked for in `ctx.name`."""
        _check_function("fallback_handler", function)
        self._registry.fallback = function
        return function

    def expose(self, name: str, value: Any) -> None:
        """Let expressions use an object, as in `${pricing.quote(amount)}`."""
        check_key("an exposed object's name", name, optional=False)
        self._registry.exposed[name] = value

    def script_language(self, name: str, run: Callable[[str, Environment], Any]) -> None:
        """Run scripts of this `scriptFormat` by calling `run(source, environment)`."""
        check_key("a language's name", name, optional=False)
        _check_function(name, run)
        self._registry.languages[name.lower()] = run

    def allow_http(
        self,
        *hosts: str,
        timeout: timedelta = timedelta(seconds=30),
        max_bytes: int = 10_000_000,
        concurrency: int | None = None,
        **client: "Unpack[ClientOptions]",
    ) -> None:
        """Let `http-connector` call these hosts and no others: `api.example.com`, `https://*.example.com:8443`."""
        from bpmnkit.application.http import NAME, HttpConnector

        connector = HttpConnector(hosts, timeout_seconds(timeout), max_bytes, client)
        self.handler(NAME, timeout=timeout, concurrency=concurrency)(connector)


def _registering(
    functions: dict[str, Any], what: str, name: str, wrap: Callable[[Any], Any]
) -> Callable[[Function], Function]:
    check_key(what, name, optional=False)

    def register(function: Function) -> Function:
        _check_function(name, function)
        functions[name] = wrap(function)
        return function

    return register


def _check_function(name: str, function: object) -> None:
    if not callable(function):
        raise InvalidInput(f"{name!r} needs a function, not a {type(function).__name__}")


def _handler(
    function: Callable[..., Any],
    inputs: Model | None = None,
    outputs: Model | None = None,
    concurrency: int | None = None,
    timeout: timedelta | None = None,
) -> HandlerFunction:
    """With no option, this is the function itself."""
    blocking = not inspect.iscoroutinefunction(function)
    if inputs is not None:
        function = with_inputs(function, inputs)
    if outputs is not None:
        function = with_outputs(function, outputs)
    if timeout is not None:
        function = partial(calls.against_the_clock, function, timeout_seconds(timeout), blocking)
    return function if concurrency is None else limited(partial(calls.to_the_end, function), concurrency)


def _relay(function: Callable[[Any], Any], concurrency: int | None, timeout: timedelta | None) -> Callable[[Any], Any]:
    seconds = None if timeout is None else timeout_seconds(timeout)

    def relay(message: Any) -> Any:
        return resolve(function(message)) if seconds is None else Visit(seconds).call(partial(function, message))

    return relay if concurrency is None else limited(relay, concurrency)
