"""Plans for tasks that need one."""
