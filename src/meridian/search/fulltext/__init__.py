"""Ranked search of prose on SQLite FTS5, for reports, transcripts and notes."""
