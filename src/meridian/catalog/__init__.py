"""Profiles, skills, models and packages."""
