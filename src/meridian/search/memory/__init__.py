"""Notes that outlast a spawn: keep them, recall them, hand them on."""
