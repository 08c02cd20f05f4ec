"""Journals, locks and files that survive a crash."""
