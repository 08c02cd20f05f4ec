"""Settings, from the environment, the project and the user, and the trust that guards some of them."""
