"""Attach an observer to pytest and to unittest when a Python in a check imports one. PYTHONPATH leads here."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing typing would slow the start of every Python.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(__file__)
_PACKAGE = "_meridian_observers"
_OBSERVERS = {"_pytest.config": "for_pytest", "unittest": "for_unittest"}


def _observer(name: str) -> Any:
    from importlib import import_module
    from importlib.util import module_from_spec

    if _PACKAGE not in sys.modules:
        spec = ModuleSpec(_PACKAGE, None, is_package=True)
        spec.submodule_search_locations = [os.path.dirname(_HERE)]
        sys.modules[_PACKAGE] = module_from_spec(spec)
    return import_module(f"{_PACKAGE}.{name}")


class _AttachOnImport:
    """An import hook that attaches an observer to pytest or unittest just after that module has loaded."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name not in _OBSERVERS or name in self._searching:
            return None
        from importlib.util import find_spec

        self._searching.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._searching.discard(name)
        loader: Any = spec.loader if spec else None
        # A loader for one file can be changed. One that serves many modules is left alone.
        if getattr(loader, "name", None) == name:
            load = loader.exec_module

            def load_and_attach(module: ModuleType) -> None:
                del loader.exec_module
                load(module)
                try:  # noqa: SIM105
                    _observer(_OBSERVERS[name]).attach(module)
                except Exception:
                    pass  # A runner that we do not understand runs unobserved.

            loader.exec_module = load_and_attach
        return spec


def _run_next_sitecustomize() -> None:
    """Run the `sitecustomize` that this one hides. A worktree, Debian and coverage tools have their own."""
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if "MERIDIAN_TEST_EVENTS" in os.environ and sys.version_info[:2] >= (3, 8):
    sys.meta_path.insert(0, _AttachOnImport())
    _script = sys.argv[0] if getattr(sys, "argv", None) else ""
    if _script.endswith(".py") and "test" in os.path.basename(_script):
        _observer("for_unittest").begin_script(_script)
_run_next_sitecustomize()
