"""Activities: tasks, subprocesses, calls and their loops."""
