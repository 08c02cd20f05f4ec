"""Judge a change by tests that another agent wrote: an examiner, or a rival in a race."""
