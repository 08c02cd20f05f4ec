"""A policy as the words that `restrict.py` takes."""

import os

from meridian.process.sandbox.policy import Paths, Policy, is_within, parents


def rules(policy: Policy, paths: Paths, *, has_namespaces: bool) -> list[str]:
    words = ["namespaces"] if has_namespaces else []
    words += ["network"] if policy.has_open_network else []
    words += [f"cwd={paths.cwd}", *([f"tmp={paths.tmp}", f"write={paths.tmp}"] if paths.tmp else [])]
    words += [f"{'write' if is_writable else 'protect'}={path}" for path, is_writable in paths.is_writable.items()]
    # Landlock only grants. To hide a path, it must grant each of its siblings, and those of each folder above it.
    above = sorted({folder for path in paths.hidden for folder in parents(path)})
    words += [f"read-entries={folder}" for folder in above] or ["read=/"]
    words += [f"hide={path}" for path in paths.hidden]
    words += [f"read={path}" for path in paths.revealed]
    # What a command makes in a writable folder must be readable, and that grant would cover a hidden path in it too.
    granted = [path for path, is_writable in paths.is_writable.items() if is_writable]
    words += [f"cover={path}" for path in paths.hidden if is_within(os.path.dirname(path), granted)]
    return words
