"""Forges: the services that hold a repository's issues and pull requests. `connect.connect` gives a project's."""
