"""The primary session: a spawn whose harness has the user's terminal. The `meridian` command is its supervisor."""
