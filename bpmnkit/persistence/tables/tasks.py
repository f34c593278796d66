"""The tables of user tasks. Every index costs each commit a page, so the work queues share one."""

from sqlalchemy import BigInteger, Column, Integer, Text

from bpmnkit.persistence.tables.base import Key, index, key, required, table, wide_table

# `state` is the task. The other columns repeat what is searched.
tasks = wide_table(
    "tasks",
    key(),
    required("instance_id"),
    required("type"),
    required("attributes", Text),  # JSON: name -> text
    required("definition_id"),
    required("element_id"),
    Column("sla_status", Key),
    Column("ended_at", BigInteger),
    required("status"),
    Column("assignee", Key),
    required("priority", BigInteger),
    Column("due_at", BigInteger),
    Column("deadline", BigInteger),  # the earlier of that and its SLA's
    required("audience", Text),  # JSON: who may see it, such as "group:managers"
    required("version", Integer),
    required("state", Text),
)
index("tasks_instance", tasks.c.instance_id, tasks.c.id)
index("tasks_open", tasks.c.id, where=tasks.c.ended_at.is_(None))
index("tasks_sla", tasks.c.sla_status, tasks.c.id, where=tasks.c.sla_status.is_not(None))

# Open tasks, once for each queue that they stand in. The id is the queue, the rank in it, and the task's id.
task_queues = table("task_queues", key(), required("task_id"))

# Only ever added to, and kept when its task is purged.
task_audit = wide_table(
    "task_audit",
    key("task_id"),
    key(),
    required("version", Integer),
    required("at", BigInteger),
    required("action"),
    Column("actor", Key),
    required("facts", Text),
)

# The results of requests that carried an idempotency key. The id is the digest of that key.
task_receipts = wide_table("task_receipts", key("task_id"), key(), required("request"), required("state", Text))
