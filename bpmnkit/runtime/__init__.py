"""The interpreter: no SQL, no threads, no clock of its own."""
