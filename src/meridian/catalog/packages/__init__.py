"""Install agents and skills from git repositories and folders, as `mars.toml` and `mars.lock` say."""
