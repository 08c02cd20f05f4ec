"""One typed function for each thing that a user can do. The CLI, MCP and REST all call these, and so can you:

>>> from meridian.ops.spawn import SpawnRequest, create
>>> from meridian.store.project import find_project
>>> create(find_project(), SpawnRequest(prompt="Fix the failing test", model="sonnet"))["spawn_id"]  # doctest: +SKIP
'p1'
"""
