"""Score a change on seven weighted criteria: by measurement where that is possible, else by a second agent."""
