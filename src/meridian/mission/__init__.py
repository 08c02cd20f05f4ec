"""Work that takes several spawns: reviews, races and task graphs."""
