"""The tables of API keys and signing secrets."""

from sqlalchemy import BigInteger, Column, Text

from bpmnkit.persistence.tables.base import Key, key, required, table

# Of keys, sign-in codes and sessions, only a digest is kept. They are random, so a slow hash would add nothing.
api_keys = table("api_keys", key("digest"), required("id"), required("name"), required("created_at", BigInteger))

# Sign-in codes and sessions. An operator's names its key, and ends with it; a user's has their claims.
passes = table("passes", key("digest"), Column("key_id", Key), Column("claims", Text), required("ends_at", BigInteger))

signing_secrets = table("signing_secrets", key(), required("secret"))
