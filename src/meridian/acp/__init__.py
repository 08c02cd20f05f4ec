"""The Agent Client Protocol, both ways: `server` serves editors, and `bridge` runs another agent as a harness."""
