"""What needs a person: questions, failures, work that is ready to merge, and what waits."""
