"""The record of each spawn: journal events, their fold, and the files in its folder."""
