"""What the model can do, and the rules on doing it."""
