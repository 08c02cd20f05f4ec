"""Search what past spawns reported and said."""
