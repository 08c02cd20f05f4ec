"""Starting, watching and ending processes, and the sandboxes around them."""
