"""Keep only one local model loaded among all of a user's processes, since two would compete for memory and cores."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Generic, TypeVar

from meridian.llm.reminders import reminders
from meridian.llm.types import Notify
from meridian.store import locks
from meridian.store.project import user_folder

T = TypeVar("T")
_WAITING = "Waiting for another run to finish with its local model"
IDLE_SECONDS = 15.0
"""Seconds for which an unused model stays loaded while another process waits."""


class ResidentModel(Generic[T]):
    """Loads a model when it is used, and unloads it when it lies idle while another process waits.

    The unloading prevents a deadlock, since this process may be running a command that waits for the other.
    """

    def __init__(self, load: Callable[[], AbstractContextManager[T]], notify: Notify) -> None:
        self._load = load
        self._notify = notify
        self._holder_lock = user_folder() / "local-model.lock"
        self._waiter_lock = user_folder() / "local-model.next"
        self._in_use = threading.RLock()
        self._loaded: tuple[T, ExitStack] | None = None
        self._last_use = 0.0

    @contextmanager
    def use(self) -> Generator[T, None, None]:
        """Give the model for the length of a block, first waiting for the lock and loading it if need be."""
        with self._in_use:
            if self._loaded is None:
                self._loaded = self._lock_and_load()
            model, _ = self._loaded
            try:
                yield model
            finally:
                self._last_use = time.monotonic()

    def release(self) -> None:
        """Unload the model and free the lock."""
        with self._in_use:
            if self._loaded:
                _, cleanup = self._loaded
                self._loaded = None
                cleanup.close()

    def _lock_and_load(self) -> tuple[T, ExitStack]:
        os.makedirs(self._holder_lock.parent, exist_ok=True)
        with ExitStack() as stack:
            with reminders(lambda: self._notify(_WAITING), first=0.5), locks.locked(self._waiter_lock):
                stack.enter_context(locks.locked(self._holder_lock))
            model = stack.enter_context(self._load())
            released = threading.Event()
            stack.callback(released.set)
            threading.Thread(target=self._release_when_idle, args=(released,), daemon=True).start()
            return model, stack.pop_all()

    def _release_when_idle(self, released: threading.Event) -> None:
        while not released.wait(1):
            with self._in_use:
                idle = time.monotonic() - self._last_use > IDLE_SECONDS
                if idle and not released.is_set() and locks.is_held(self._waiter_lock):
                    self.release()
