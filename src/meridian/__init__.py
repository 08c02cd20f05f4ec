"""Meridian: one agent runs a team of others. The public Python API is `meridian.ops`."""

__version__ = "0.1.0"
