"""Give a worktree its own copies of the user's virtualenvs, `node_modules` and generated files.

A tool's module has a `find`, which says what to copy and what to run if the worktree's dependencies differ from the
user's. `verify/environments.py` carries that out, and `redirect` makes the variables that point programs at the copies.

In this package `home` is a folder in the user's checkout, and `here` is the same folder in the worktree.
"""
