"""The tables of the inbox and the outbox. A message in the outbox is a job."""

from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from bpmnkit.persistence.tables.base import Key, index, key, metadata, required, table, word

# The keys that messages were sent under. The id is the digest of topic and key.
outbox_keys = table("outbox_keys", key(), required("sent_at", BigInteger))
index("outbox_keys_age", outbox_keys.c.sent_at)

inbox = Table(
    "bpmnkit_inbox",
    metadata,
    key(),
    required("name"),
    Column("message_id", Key),
    Column("business_key", Key),
    Column("instance_id", Key),  # the one that it was addressed to or, once delivered, the one that it reached
    required("shape"),  # JSON: which of instance, business key and variables it asks for
    required("address"),  # the digest of name, shape and the values that it asks for
    Column("content", Text),  # JSON: its match and its variables, until it is delivered
    required("status"),  # waiting, delivered, or expired, which is a dead letter
    required("awaited", Boolean),  # its receiver came in time, so it must not expire on the way there
    required("published_at", BigInteger),
    required("ends_at", BigInteger),  # when it expires, or was delivered
)
WAITING = inbox.c.status == word("waiting")
ENDED = inbox.c.status != word("waiting")
index("inbox_waiting", inbox.c.name, inbox.c.shape, inbox.c.address, inbox.c.id, where=WAITING)
index("inbox_ended", inbox.c.ends_at, where=ENDED)

# The id is the digest of a message's name and its `message_id`.
inbox_keys = table("inbox_keys", key(), required("inbox_id"))
index("inbox_keys_message", inbox_keys.c.inbox_id)
