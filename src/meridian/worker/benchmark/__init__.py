"""Small tasks for a model, judged by running code."""
