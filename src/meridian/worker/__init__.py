"""Our own coding agent. It runs as a process, like any harness; `loop.py` is the place to start."""
