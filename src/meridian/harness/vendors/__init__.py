"""One module for each vendor's agent program. A module here is a harness of that name; nothing else lists it."""
