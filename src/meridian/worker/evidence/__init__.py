"""What a task holds that can be run to tell whether a change is right."""
