"""`ctx.outbox`."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

from bpmnkit.checks import check_key
from bpmnkit.values import encode

if TYPE_CHECKING:
    from bpmnkit.persistence.work import Work
    from bpmnkit.runtime.context import Context


class Sent(NamedTuple):
    topic: str
    key: str
    text: str
    derived: bool  # the key comes from the call's idempotency key


class Outbox:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx

    def send(self, topic: str, payload: Any = None, key: str | None = None) -> None:
        """Store a message with this step, for the topic's relay. Only a topic's first message under a key is sent."""
        check_key("a topic", topic, optional=False)
        check_key("key", key)
        key = key if key and key.strip() else None  # or all messages with an empty field would be duplicates
        ctx = self._ctx
        text = encode("payload", payload, ctx._step.settings.limits)
        sent = ctx._sent = list(ctx._sent) if isinstance(ctx._sent, tuple) else ctx._sent
        sent.append(Sent(topic, f"{ctx.idempotency_key}-{len(sent) + 1}" if key is None else key, text, key is None))
        cast("Work", ctx._step).sending = True
