"""Observe pytest with a plugin. It is handed to pytest directly, so no option or variable of pytest's is involved."""

from __future__ import annotations

import os
import re
import traceback
from typing import Any

from .events import Run

_THOROUGH_OPTIONS = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "stepwise": False,
    "update_snapshots": False,  # syrupy
    "snapshot_update": False,  # pytest-snapshot and snapshottest
    "force_regen": False,  # pytest-regressions
}


def attach(config_module: Any) -> None:
    """Wrap the function with which every run starts. It also imports the first `conftest.py` files."""
    prepare = config_module._prepareconfig

    def prepare_observed(args: Any = None, plugins: Any = None, *more: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        run = Run.begin("pytest")
        if not run:
            return prepare(args, plugins, *more, **named)
        try:
            config = prepare(args, [*(plugins or ()), _Plugin(run)], *more, **named)
        except BaseException as error:
            if isinstance(error, config_module.ConftestImportFailure):
                cause = error.__cause__ or error
                text = "".join(traceback.format_exception_only(type(cause), cause))
                run.unloaded(os.path.dirname(str(vars(error)["path"])), text)
            elif isinstance(error, SystemExit):
                run.stopped("sys.exit() was called while it loaded conftest.py or a plugin")
            run.end()
            raise
        config.add_cleanup(run.end)
        return config

    config_module._prepareconfig = prepare_observed


class _Plugin:
    """The plugin that records each result. Under pytest-xdist it runs in the process that gets all the reports."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._root = ""
        self._files: dict[str, str] = {}
        self._failed: set[str] = set()

    def pytest_cmdline_main(self, config: Any) -> None:
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        if self._run.is_thorough:
            for option, value in _THOROUGH_OPTIONS.items():
                if hasattr(config.option, option):
                    setattr(config.option, option, value)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._run.unloaded(self._file(report.nodeid), _error(report))

    def pytest_itemcollected(self, item: Any) -> None:
        # The id of a test outside pytest's root folder does not say where its file is.
        self._files[item.nodeid] = str(getattr(item, "path", None) or getattr(item, "fspath", ""))

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Record a test's result. pytest reports its setup, its call, its teardown and each subtest separately."""
        if report.when == "setup":
            self._failed.discard(report.nodeid)  # A plugin may run a test again, and the last attempt counts.
        if report.nodeid in self._failed:
            return
        if report.failed:
            self._failed.add(report.nodeid)
            self._record(report, "failed", _error(report))
        elif hasattr(report, "context"):
            return  # A subtest that passed or was skipped says nothing about the whole test.
        elif report.skipped:
            self._record(report, "skipped")
        elif report.passed and report.when == "call":
            self._record(report, "passed")

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        if excinfo.typename == "Exit":
            self._run.stopped("pytest.exit() was called")

    def pytest_internalerror(self, excinfo: Any) -> None:
        if excinfo.errisinstance(SystemExit):
            self._run.stopped("sys.exit() was called")

    def _record(self, report: Any, outcome: str, error: str = "") -> None:
        file = self._file(report.nodeid)
        title = report.nodeid.partition("::")[2]
        name = title.partition("[")[0].rpartition("::")[2].partition("@")[0]
        self._run.test(f"{file}::{title}", file, name, outcome, error)

    def _file(self, node_id: str) -> str:
        return self._files.get(node_id) or os.path.normpath(os.path.join(self._root, node_id.partition("::")[0]))


def _error(report: Any) -> str:
    """The exception's type and message and the places that it came through, without the source lines around them."""
    text = str(report.longrepr)
    places = [f"  at {place}" for place in re.findall(r"(?m)^(\S.*\.py:\d+):", text)[-10:]]
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return "\n".join([str(crash.message)[:2000], *places, f"  at {crash.path}:{crash.lineno}"])
    lines = text.splitlines()
    marked = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "\n".join([*(marked or lines[-1:]), *places])
