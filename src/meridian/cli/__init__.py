"""The command line: parse arguments, call one operation, print its result."""

import gc

# Collect garbage rarely. Most commands are over in milliseconds, and collections would take a tenth of that time.
gc.set_threshold(50_000)
