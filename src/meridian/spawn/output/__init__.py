"""Read what a harness wrote in a spawn, turn by turn or as a transcript."""
