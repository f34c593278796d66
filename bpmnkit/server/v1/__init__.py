"""/v1: bpmnkit's own API. A router's route class says whether end users may call it."""

from bpmnkit.server.v1 import access, definitions, events, instances, jobs, messages, status, task_actions, tasks

STATUS = (status.router, status.for_users)
ROUTERS = (
    tasks.router, task_actions.router, events.router, instances.for_users, instances.router, messages.router,
    jobs.router, definitions.router, access.for_users, access.router, *STATUS,
)  # fmt: skip
