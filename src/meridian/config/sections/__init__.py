"""One module for each table of `config.toml`, named after it.

A module declares its keys as a record called `Settings`, or as one called `Entry` for a table of named tables such as
`[harnesses.NAME]`. Reading a section fails if it holds a guarded value that is not trusted, so keys that run
commands belong in a section that is read only when they are needed.
"""
