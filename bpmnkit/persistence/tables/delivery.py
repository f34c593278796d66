"""The tables of the inbox and the outbox."""
