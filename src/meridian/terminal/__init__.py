"""The chat and the live tree, for a person at a terminal."""
