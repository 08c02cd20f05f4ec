"""One function for each thing that a user can do. The CLI, MCP, REST and `meridian.Meridian` all call these.

Each checks its arguments, and returns a TypedDict in which secrets are masked. A program may call them too:

>>> from meridian.ops.spawn import SpawnRequest, create
>>> from meridian.store.project import find_project
>>> create(find_project(), SpawnRequest(prompt="Fix the failing test", model="sonnet"))["spawn_id"]  # doctest: +SKIP
'p1'
"""
