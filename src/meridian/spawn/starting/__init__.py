"""Record an admitted spawn, and start what carries it out: a supervisor, one of our programs, or a node."""
