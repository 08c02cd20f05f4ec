"""`--race`: several models try one task, each in a worktree of its own."""
