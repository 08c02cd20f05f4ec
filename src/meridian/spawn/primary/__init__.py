"""The primary session: a spawn whose harness has the user's terminal, and whose supervisor is the command itself."""
