"""Commands that take over the terminal or start a server, and so exist only here. They are declared like operations."""
