"""The executor, leases, retries, incidents and external tasks."""
