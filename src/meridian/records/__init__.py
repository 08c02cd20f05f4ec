"""The record of each spawn: its journal events, the state that they add up to, and the files in its folder."""
