"""Grade passing checks by running them on other trees. `proving` is the place to start reading."""
