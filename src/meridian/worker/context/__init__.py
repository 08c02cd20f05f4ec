"""What goes into each request, within its budget."""
