"""The command line: parse arguments, call one operation, print its result."""

import gc

# Most commands are over in milliseconds. Collecting garbage, above all during their imports, would be a tenth of that.
gc.set_threshold(50_000)
