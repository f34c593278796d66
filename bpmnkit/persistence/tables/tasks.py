"""The tables of user tasks."""
