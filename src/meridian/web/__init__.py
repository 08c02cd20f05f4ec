"""`meridian web`: the REST API, and the console that runs on it."""
