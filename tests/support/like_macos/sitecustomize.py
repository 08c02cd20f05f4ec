"""With this folder on PYTHONPATH, Meridian learns no more about processes than macOS would tell it."""

import os
import sys
from functools import wraps

import psutil

environ, cpu_times = psutil.Process.environ, psutil.Process.cpu_times


def visible_environ(process):
    """The system's own programs hide theirs. For the first process, psutil may fail outside its own errors."""
    if process.pid == 1:
        raise SystemError("proc_environ returned a result with an exception set")
    program = process.exe()
    return {} if program.startswith(("/bin/", "/usr/bin/")) and "python" not in program else environ(process)


@wraps(cpu_times)
def own_cpu_times(process):
    return cpu_times(process)._replace(children_user=0, children_system=0)


if sys.platform == "linux" and "meridian.spawn.supervisor" in sys.orig_argv:
    sys.modules["ctypes"] = None  # So there is no subreaper.
    psutil.Process.environ = visible_environ
    psutil.Process.cpu_times = own_cpu_times
    del psutil.Process.io_counters
    with open(os.path.expanduser("~/like-macos"), "w"):
        pass
