"""The ways in which a model can ask for a tool: native calls, constrained output or text."""
