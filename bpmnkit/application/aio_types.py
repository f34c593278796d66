# mypy: disable-error-code="arg-type"
# (mypy objects that a method with `**filters` could be given a filter called `self`.)
"""What editors and type checkers know of `engine.aio`. Nothing imports this at run time."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from bpmnkit.engine import Engine
from bpmnkit.services.credentials import Credentials
from bpmnkit.services.definitions import Definitions
from bpmnkit.services.external import External
from bpmnkit.services.history import History
from bpmnkit.services.inbox import Inbox
from bpmnkit.services.incidents import Incidents
from bpmnkit.services.instances import Instances
from bpmnkit.services.jobs import Jobs
from bpmnkit.tasks.service import Tasks
from bpmnkit.tasks.slas import Slas

if TYPE_CHECKING:
    from sqlalchemy import Connection
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession
    from sqlalchemy.orm import Session

P = ParamSpec("P")
T = TypeVar("T")


def _awaited(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    return method  # type: ignore[return-value]


class AsyncDefinitions:
    activity = _awaited(Definitions.activity)
    get = _awaited(Definitions.get)
    graph = _awaited(Definitions.graph)
    list = _awaited(Definitions.list)
    resume = _awaited(Definitions.resume)
    source = _awaited(Definitions.source)
    suspend = _awaited(Definitions.suspend)
    usage = _awaited(Definitions.usage)


class AsyncInstances:
    cancel = _awaited(Instances.cancel)
    count = _awaited(Instances.count)
    get = _awaited(Instances.get)
    list = _awaited(Instances.list)
    migrate = _awaited(Instances.migrate)
    modify = _awaited(Instances.modify)
    resume = _awaited(Instances.resume)
    set_variables = _awaited(Instances.set_variables)
    suspend = _awaited(Instances.suspend)
    tokens = _awaited(Instances.tokens)
    trigger = _awaited(Instances.trigger)
    variables = _awaited(Instances.variables)
    waits = _awaited(Instances.waits)


class AsyncJobs:
    count = _awaited(Jobs.count)
    get = _awaited(Jobs.get)
    list = _awaited(Jobs.list)
    resume = _awaited(Jobs.resume)
    retry = _awaited(Jobs.retry)
    run = _awaited(Jobs.run)
    stats = _awaited(Jobs.stats)
    suspend = _awaited(Jobs.suspend)
    suspensions = _awaited(Jobs.suspensions)
    update = _awaited(Jobs.update)


class AsyncIncidents:
    count = _awaited(Incidents.count)
    get = _awaited(Incidents.get)
    groups = _awaited(Incidents.groups)
    list = _awaited(Incidents.list)
    retry = _awaited(Incidents.retry)
    retry_all = _awaited(Incidents.retry_all)


class AsyncExternal:
    complete = _awaited(External.complete)
    extend_lock = _awaited(External.extend_lock)
    fail = _awaited(External.fail)
    fetch_and_lock = _awaited(External.fetch_and_lock)
    get = _awaited(External.get)
    list = _awaited(External.list)
    lock = _awaited(External.lock)
    raise_error = _awaited(External.raise_error)
    unlock = _awaited(External.unlock)


class AsyncTasks:
    allowed_actions = _awaited(Tasks.allowed_actions)
    audit = _awaited(Tasks.audit)
    cancel = _awaited(Tasks.cancel)
    claim = _awaited(Tasks.claim)
    command = _awaited(Tasks.command)
    comment = _awaited(Tasks.comment)
    comments = _awaited(Tasks.comments)
    complete = _awaited(Tasks.complete)
    count = _awaited(Tasks.count)
    delegate = _awaited(Tasks.delegate)
    escalate = _awaited(Tasks.escalate)
    form = _awaited(Tasks.form)
    get = _awaited(Tasks.get)
    hand_over = _awaited(Tasks.hand_over)
    list = _awaited(Tasks.list)
    raise_error = _awaited(Tasks.raise_error)
    reassign = _awaited(Tasks.reassign)
    republish = _awaited(Tasks.republish)
    resolve = _awaited(Tasks.resolve)
    unclaim = _awaited(Tasks.unclaim)
    update = _awaited(Tasks.update)
    variables = _awaited(Tasks.variables)


class AsyncSlas:
    extend = _awaited(Slas.extend)
    get = _awaited(Slas.get)
    list = _awaited(Slas.list)
    pause = _awaited(Slas.pause)
    recalculate = _awaited(Slas.recalculate)
    resume = _awaited(Slas.resume)
    waive = _awaited(Slas.waive)


class AsyncHistory:
    export = _awaited(History.export)
    list = _awaited(History.list)
    operations = _awaited(History.operations)
    purge = _awaited(History.purge)


class AsyncInbox:
    count = _awaited(Inbox.count)
    dead_letters = _awaited(Inbox.dead_letters)
    get = _awaited(Inbox.get)
    list = _awaited(Inbox.list)


class AsyncCredentials:
    close_session = _awaited(Credentials.close_session)
    create_key = _awaited(Credentials.create_key)
    create_sign_in_code = _awaited(Credentials.create_sign_in_code)
    create_token = _awaited(Credentials.create_token)
    list_keys = _awaited(Credentials.list_keys)
    open_session = _awaited(Credentials.open_session)
    recall = _awaited(Credentials.recall)
    revoke_key = _awaited(Credentials.revoke_key)
    revoke_tokens = _awaited(Credentials.revoke_tokens)
    verify = _awaited(Credentials.verify)


class AsyncEngine:
    definitions: AsyncDefinitions
    instances: AsyncInstances
    jobs: AsyncJobs
    incidents: AsyncIncidents
    external: AsyncExternal
    tasks: AsyncTasks
    sla: AsyncSlas
    history: AsyncHistory
    inbox: AsyncInbox
    credentials: AsyncCredentials

    close = _awaited(Engine.close)
    correlate = _awaited(Engine.correlate)
    deploy = _awaited(Engine.deploy)
    evaluate_conditions = _awaited(Engine.evaluate_conditions)
    publish = _awaited(Engine.publish)
    run_until_idle = _awaited(Engine.run_until_idle)
    signal = _awaited(Engine.signal)
    start = _awaited(Engine.start)
    start_many = _awaited(Engine.start_many)
    within: "Callable[[AsyncSession | AsyncConnection | Session | Connection], AsyncEngine]"
