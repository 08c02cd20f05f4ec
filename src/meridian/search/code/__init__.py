"""Search a checkout: one index of chunks, definitions and uses, shared by every agent."""
