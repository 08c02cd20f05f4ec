"""One small module for each program that we drive: it builds the command and reads the events. See `base.Harness`."""
