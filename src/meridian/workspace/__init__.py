"""Git: snapshots of what a checkout holds, worktrees, checks, merges and blame."""
