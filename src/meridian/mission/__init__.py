"""Missions: a graph of tasks, each a spawn, merged one by one into a branch that always passes its checks."""
