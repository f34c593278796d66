"""Events: what processes wait for, throw and catch."""
