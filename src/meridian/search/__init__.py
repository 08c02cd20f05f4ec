"""Find past work, code and notes."""
