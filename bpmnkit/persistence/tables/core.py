"""The tables of definitions, instances and what they wait for."""

from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Index, Integer, LargeBinary, Text

from bpmnkit.persistence.tables.base import Key, index, key, required, table, wide_table, word

# One row, whose id tells this store from others.
schema = table("schema", key(), required("version", Integer))

# Facts about the store as a whole, each true once its row exists.
flags = table("flags", key())

resources = wide_table("resources", key("digest"), required("content", LargeBinary))

deployments = wide_table(
    "deployments",
    key(),
    required("deployed_at", BigInteger),
    required("members", Text),  # JSON: process id -> definition id, unchanged ones too
)

definitions = table(
    "definitions",
    key(),
    required("process"),
    required("version", Integer),
    Column("name", Text),
    Column("version_tag", Key),
    required("deployment_id"),
    required("file", Text),
    required("digest"),
    required("draft", Boolean),
    Column("history_ttl", BigInteger),
    required("suspended", Boolean),
    required("deployed_at", BigInteger),
    Index("bpmnkit_definitions_version", "process", "version", unique=True),
)

instances = wide_table(
    "instances",
    key(),
    required("definition_id"),
    required("root_id"),
    Column("parent_id", Key),
    Column("business_key", Key),
    required("status"),
    required("suspended", Boolean),
    required("started_at", BigInteger),
    Column("started_by", Key),
    required("state", Text),
    required("version", BigInteger),  # counts a root's steps and those of all that it called
    Column("ended_at", BigInteger),
)
index("instances_active", instances.c.definition_id, instances.c.id, where=instances.c.ended_at.is_(None))
index("instances_ended", instances.c.definition_id, instances.c.ended_at, where=instances.c.ended_at.is_not(None))
index("instances_business_key", instances.c.business_key, where=instances.c.business_key.is_not(None))
index("instances_called", instances.c.root_id, where=instances.c.parent_id.is_not(None))

# The id is the instance's id followed by the segment's key.
segments = wide_table("segments", key(), required("state", Text))

# The id is the root's id followed by the value's digest.
blobs = wide_table("blobs", key(), required("text", Text))

history = wide_table(
    "history",
    key("instance_id"),
    key(),
    required("at", BigInteger),
    Column("actor", Key),
    required("events", Text),
)

jobs = table(
    "jobs",
    key(),
    required("kind"),
    required("queue"),  # empty for the executor's own jobs, else an external task's topic
    Column("instance_id", Key),
    required("segment"),
    required("definition_id"),
    required("element_id"),
    required("priority", BigInteger),
    required("due_at", BigInteger),
    required("exclusive", Boolean),
    required("retries", Integer),
    required("created_at", BigInteger),
    required("status"),  # ready, scheduled, leased, suspended, or failed, which is an incident
    Column("payload", Text),
    Column("lease", Key),
    Column("lease_until", BigInteger),  # by the database's clock
    required("failures", Integer),
    required("lapses", Integer),
    Column("error_type", Text),
    Column("error", Text),
    Column("traceback", Text),
    Column("trace", Text),  # the W3C traceparent of the span that made it
)
READY = jobs.c.status == word("ready")
NOT_READY = jobs.c.status != word("ready")
index("jobs_ready", jobs.c.queue, jobs.c.priority.desc(), jobs.c.due_at, jobs.c.id, where=READY)
index("jobs_other", jobs.c.status, jobs.c.due_at, where=NOT_READY)
index("jobs_instance", jobs.c.instance_id, jobs.c.status)


def job_is(status: str) -> ColumnElement[bool]:
    """A condition on the status that both databases answer from an index."""
    return READY if status == "ready" else NOT_READY & (jobs.c.status == word(status))


# Elements whose jobs are held back. The id is the process's id, a space, and the element's.
suspensions = table("suspensions", key(), required("since", BigInteger))

subscriptions = table(
    "subscriptions",
    key(),
    Column("instance_id", Key),  # none for a process's start event
    required("segment"),
    required("definition_id"),
    required("element_id"),
    required("kind"),
    required("name"),
)
index("subscriptions_name", subscriptions.c.name, subscriptions.c.kind, subscriptions.c.id)
index("subscriptions_instance", subscriptions.c.instance_id, subscriptions.c.segment)
APART = subscriptions.c.segment != word("")  # in a child of a large multi-instance
index("subscriptions_apart", subscriptions.c.instance_id, subscriptions.c.element_id, subscriptions.c.id, where=APART)

# The variables of active instances that can receive messages, so that correlation finds them by value.
# The id is the digest of name and value, then the instance's id and the segment's key.
correlations = table("correlations", key(), required("instance_id"), required("segment"))

# Starts that carried an idempotency key. The id is the digest of the process's id and that key.
starts = table(
    "starts",
    key(),
    required("instance_id"),
    # What a repeat is told of the instance, once that has been purged.
    Column("definition_id", Key),
    Column("status", Key),
    Column("started_at", BigInteger),
    Column("ended_at", BigInteger),
)
index("starts_instance", starts.c.instance_id)
index("starts_purged", starts.c.ended_at, where=starts.c.ended_at.is_not(None))
