"""Spawns on other machines. Temporal hands them out, and a git remote carries their code, prompts and output."""
