"""Bring a work onto a branch, and the branch's checkout with it. `merging` is the place to start reading."""
