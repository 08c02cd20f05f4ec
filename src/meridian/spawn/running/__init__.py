"""What others can do with a spawn that has not ended: find it, wait for it, steer it, answer it and stop it."""
