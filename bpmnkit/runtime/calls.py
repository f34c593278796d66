"""Calling the application's code, and not calling it again when a step is replayed."""

import marshal
from copy import copy, deepcopy
from functools import partial
from itertools import takewhile
from types import CoroutineType
from typing import TYPE_CHECKING, Any, cast

from bpmnkit.errors import ContractBreach
from bpmnkit.runtime.context import Context
from bpmnkit.runtime.registry import HandlerFunction
from bpmnkit.runtime.run import failure
from bpmnkit.runtime.step import Stale
from bpmnkit.values import Packed, pack, same

if TYPE_CHECKING:
    from bpmnkit.awaiting import Visit
    from bpmnkit.persistence.work import Work

MANY_CALLS = 100  # from one place in one step; later ones are kept in brief


def call(function: HandlerFunction, ctx: Context) -> None:
    """Leaves the outcome in `ctx`: `_writes`, `_local_writes`, and `_result` or `_error`."""
    step, task = ctx._step, ctx.task
    step.calls.append(ctx)
    site = (ctx.element_id, ctx.event, ctx.name)
    occurrence = ctx._occurrence = step.occurrences[site] = step.occurrences.get(site, 0) + 1
    if task is not None:
        ctx._given = (ctx._given, deepcopy(task))
    try:
        if step.recorded and _reuse(ctx, step.recorded):
            return
        result = function(ctx)
        ctx._result = _send_away(ctx).finish(result) if type(result) is CoroutineType else result
    except Stale as stale:
        _finish_session(ctx, stale)
        step.calls[:] = takewhile(lambda other: other is not ctx, step.calls)  # it has no outcome to be reused
        raise
    except ContractBreach as breach:
        raise failure(ctx._execution, breach) from breach
    except Exception as error:
        ctx._error = error
    if ctx._used_connection:
        _finish_writes(ctx)
    if task is not None:
        ctx._left = deepcopy(task)
    if ctx._lent:
        _keep_changes_in_place(ctx)
    elif occurrence > MANY_CALLS:
        _abridge(ctx)


def to_the_end(function: HandlerFunction, ctx: Context) -> Any:
    """For a wrapper that must outlast the handler's coroutine."""
    result = function(ctx)
    return _send_away(ctx).finish(result) if type(result) is CoroutineType else result


def against_the_clock(function: HandlerFunction, seconds: float, blocking: bool, ctx: Context) -> Any:
    """A call that times out leaves nothing in `ctx`."""
    twin = ctx._twin()
    visit = _send_away(twin, seconds)
    try:
        return visit.call(partial(function, twin)) if blocking else visit.finish(function(twin))
    finally:
        ctx._used_connection, ctx._session = twin._used_connection, twin._session
        if not visit.timed_out:
            ctx._take_over(twin, twin.task)


def _send_away(ctx: Context, seconds: float | None = None) -> "Visit":
    from bpmnkit.awaiting import Visit

    if cast("Work", ctx._step).joined:  # only this thread may read through the caller's connection
        for name, stored in ctx._execution.visible().items():
            if type(stored) is Packed and not stored.body:
                ctx._lend(name, stored)
    ctx._visit = Visit(seconds)
    return ctx._visit


def _finish_writes(ctx: Context) -> None:
    _finish_session(ctx, ctx._error)
    if harm := cast("Work", ctx._step).harm_to_transaction():
        raise failure(ctx._execution, harm) from ctx._error


def _finish_session(ctx: Context, error: BaseException | None) -> None:
    """A flush that fails is the handler's failure."""
    session, ctx._session = ctx._session, None
    try:
        if session is not None:
            session.finish(error)
    except Exception as failed:
        ctx._error = failed


def _keep_changes_in_place(ctx: Context) -> None:
    for name, (value, stored) in ctx._lent.items():
        current = ctx._writes.get(name, ctx._local_writes.get(name, stored))
        if current is stored and isinstance(value, list | dict):
            changed = pack(name, value, ctx._step.settings.limits)
            if changed != stored and name in ctx._local_writes:
                ctx.set_local(name, changed)
            elif changed != stored:
                ctx._writes[name] = changed


def _abridge(ctx: Context) -> None:
    """Keep a plain call as bytes: a quarter of its context's size, and nothing for the cycle collector to visit."""
    step = ctx._step
    given_more = ctx.fields or ctx._given is not None
    if given_more or ctx._error is not None or ctx._sent or ctx._used_connection or step.calls[-1] is not ctx:
        return
    try:
        brief = marshal.dumps((ctx._names, ctx._reads, ctx._writes, dict(ctx._local_writes), ctx._result))
    except ValueError:  # some value is not of a built-in type
        return
    step.briefs = step.briefs or {}
    step.briefs[_place(ctx)] = brief
    step.calls.pop()


def _unabridged(ctx: Context) -> Context | None:
    if (brief := (ctx._step.briefs or {}).get(_place(ctx))) is None:
        return None
    earlier = copy(ctx)
    earlier._names, earlier._reads, earlier._writes, earlier._local_writes, earlier._result = marshal.loads(brief)
    return earlier


def _place(ctx: Context) -> tuple[Any, ...]:
    return ctx.instance_id, ctx.element_id, ctx.event, ctx.name, ctx._occurrence


def _reuse(ctx: Context, recorded: dict[str, Context]) -> bool:
    earlier = recorded[key] if (key := ctx.idempotency_key) in recorded else _unabridged(ctx)
    if earlier is None:
        return False
    if not _saw_the_same(earlier, ctx):
        if earlier._used_connection:
            raise Stale  # its writes must be rolled back before it runs again
        return False
    ctx._take_over(earlier, earlier._left)
    return True


def _saw_the_same(earlier: Context, ctx: Context) -> bool:
    execution = ctx._execution
    return (
        (earlier.instance_id, earlier.fields, earlier._given) == (ctx.instance_id, ctx.fields, ctx._given)
        and (earlier._names is None or earlier._names == list(execution.visible()))
        and all(same(stored, execution.lookup(name)) for name, stored in earlier._reads.items())
    )
