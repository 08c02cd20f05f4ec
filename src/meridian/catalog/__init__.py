"""Profiles, skills, packages and work items."""
