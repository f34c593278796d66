"""The schema, and the one store for SQLite and PostgreSQL."""
