"""What happened to each test in a check, as its runner tells it."""
