"""The tables of the inbox and the outbox. A message in the outbox is a job."""

from sqlalchemy import BigInteger, Column, Text

from bpmnkit.persistence.tables.base import Key, index, key, required, table, wide_table, word

# The keys that messages were sent under. The id is the digest of topic and key.
outbox_keys = table("outbox_keys", key(), required("sent_at", BigInteger))
index("outbox_keys_age", outbox_keys.c.sent_at)

inbox = wide_table(
    "inbox",
    key(),
    required("name"),
    Column("message_id", Key),
    Column("key", Key, unique=True),  # the digest of name and `message_id`
    Column("business_key", Key),
    Column("instance_id", Key),  # the one that it is addressed to or, once delivered, the one that it reached
    required("shape"),  # JSON: whether it asks for an instance and a business key, and for which variables
    required("address"),  # the digest of the values that it asks for
    Column("match", Text),
    Column("variables", Text),
    required("status"),  # waiting, delivered, or expired, which is a dead letter
    Column("receiver", Key, unique=True),  # the wait that a job with this row's id is taking it to
    required("published_at", BigInteger),
    required("ends_at", BigInteger),  # when it expires, or was delivered
    required("look_at", BigInteger),  # when an executor next looks for its receiver
)
WAITING = inbox.c.status == word("waiting")
UNCLAIMED = WAITING & inbox.c.receiver.is_(None)
ENDED = inbox.c.status != word("waiting")
index("inbox_unclaimed", inbox.c.name, inbox.c.shape, inbox.c.address, inbox.c.id, where=UNCLAIMED)
index("inbox_look", inbox.c.look_at, where=WAITING)
index("inbox_instance", inbox.c.instance_id, where=ENDED)
index("inbox_ended", inbox.c.ends_at, where=ENDED)
