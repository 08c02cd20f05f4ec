"""Decide whether work is done: the checks that must pass, and the review by a second agent."""
