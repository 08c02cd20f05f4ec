"""Install agents and skills from git repositories and folders, as `mars.toml` and `mars.lock` say.

The file formats are those of mars, a separate package manager, and `meridian mars` is the command. A destination is the
path of an agent or a skill under `.agents/`, such as `agents/coder.md`.
"""
