"""Decide by running commands whether work is done."""
