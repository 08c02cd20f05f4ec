"""What runs in a spawn's supervisor, from the queue to the verdict. `__main__` is the place to start reading."""
