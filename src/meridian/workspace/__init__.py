"""Git: snapshots of what a checkout holds, worktrees, the work done in them, and blame."""
