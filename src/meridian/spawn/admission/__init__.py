"""From a request to a plan, in four stages. `admit` is the place to start reading."""
