"""Calling the application's code, and not calling it again when a step is replayed."""

from copy import deepcopy

from bpmnkit.runtime.context import Context
from bpmnkit.runtime.registry import HandlerFunction
from bpmnkit.runtime.step import Stale
from bpmnkit.values import pack, same


def call(function: HandlerFunction, ctx: Context) -> None:
    """Leaves the outcome in `ctx`: `_writes`, `_local_writes`, and `_result` or `_error`."""
    step = ctx._step
    step.calls.append(ctx)
    if ctx.task is not None:
        ctx._given = (ctx._given, deepcopy(ctx.task))
    if step.recorded and _reuse(ctx, step.recorded):
        return
    try:
        ctx._result = function(ctx)
    except Exception as error:
        ctx._error = error
    if ctx.task is not None:
        ctx._left = deepcopy(ctx.task)
    if ctx._lent:
        _keep_changes_in_place(ctx)


def _keep_changes_in_place(ctx: Context) -> None:
    for name, (value, stored) in ctx._lent.items():
        current = ctx._writes.get(name, ctx._local_writes.get(name, stored))
        if current is stored and isinstance(value, list | dict):
            changed = pack(name, value, ctx._step.settings.limits)
            if changed != stored and name in ctx._local_writes:
                ctx.set_local(name, changed)
            elif changed != stored:
                ctx._writes[name] = changed


def _reuse(ctx: Context, recorded: dict[str, Context]) -> bool:
    earlier = recorded.get(ctx.idempotency_key)
    if earlier is None:
        return False
    if not _saw_the_same(earlier, ctx):
        if earlier._used_connection:
            raise Stale  # its writes must be rolled back before it runs again
        return False
    task = ctx.task
    vars(ctx).update(vars(earlier), _step=ctx._step, _execution=ctx._execution, task=task)
    if task is not None:
        for field in task.__struct_fields__:
            setattr(task, field, deepcopy(getattr(earlier._left, field)))
    return True


def _saw_the_same(earlier: Context, ctx: Context) -> bool:
    execution = ctx._execution
    return (
        (earlier.instance_id, earlier.fields, earlier._given) == (ctx.instance_id, ctx.fields, ctx._given)
        and (earlier._names is None or earlier._names == list(execution.visible()))
        and all(same(stored, execution.lookup(name)) for name, stored in earlier._reads.items())
    )
