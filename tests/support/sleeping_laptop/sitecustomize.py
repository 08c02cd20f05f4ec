"""Move the wall clock on by the seconds in $HOME/slept, and leave the monotonic one, as a laptop's sleep does."""

import os
import time

_real = time.time


def _after_sleep():
    try:
        with open(os.path.expanduser("~/slept")) as file:
            return _real() + float(file.read() or 0)
    except OSError:
        return _real()


time.time = _after_sleep
