"""Conversations with the worker, which the terminal, the web console and editors share."""
