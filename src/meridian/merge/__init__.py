"""Merge the work of a spawn or a mission into a branch, and update its checkout. Start reading at `merging`."""
