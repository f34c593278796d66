"""The log of operators' acts that concern no single instance. The others are in their instance's history."""

from sqlalchemy import BigInteger, Column, Text

from bpmnkit.persistence.tables.base import Key, key, required, table

operations = table(
    "operations",
    key(),
    required("at", BigInteger),
    Column("actor", Key),
    required("action"),
    Column("reason", Text),
    required("details", Text),
)
